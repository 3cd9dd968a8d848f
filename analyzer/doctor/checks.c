#include "analyzer/doctor/checks.h"

#include <dlfcn.h>
#include <errno.h>
#include <libgen.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "analyzer/base/alloc.h"
#include "analyzer/base/format.h"
#include "analyzer/launch/preload.h"
#include "common/host/cores.h"
#include "common/host/cupti_search.h"
#include "common/host/pinning.h"
#include "common/host/userfault.h"

#define OLDEST_DRIVER 12000
#define NEWEST_KNOWN_DRIVER 13000
#define ENOUGH_CORES 4

#define REINSTALL "reinstall Slipstream, keeping its bin/ and lib/ side by side"

/* Takes over `detail`. */
static void note(struct diagnosis *diagnosis, const char *name, enum check_status status,
                 char *detail, const char *remedy)
{
    *ARRAY_APPEND(diagnosis->checks, diagnosis->check_count) =
        (struct check){name, status, detail, status == CHECK_OK ? NULL : remedy};
}

static const char *path_of(void *library)
{
    struct link_map *module;

    return dlinfo(library, RTLD_DI_LINKMAP, &module) == 0 ? module->l_name : "found";
}

static void check_library(struct diagnosis *diagnosis)
{
    char path[PATH_MAX];

    if (preload_find_library(path))
        note(diagnosis, "library", CHECK_OK, alloc_string(path), NULL);
    else
        note(diagnosis, "library", CHECK_PROBLEM, alloc_printf("%s is missing", path), REINSTALL);
}

static const char *driver_remedy(const struct probe *probe)
{
    if (probe->died)
        return "see whether `nvidia-smi` works, and look in `dmesg` for Xid errors";
    if (probe->stage == STAGE_NONE)
        return "install the NVIDIA driver, or start the container with --gpus all; reading "
               "traces needs no driver";
    if (probe->stage == STAGE_LOADED)
        return "check CUDA_VISIBLE_DEVICES, that the job was given a GPU, and that `nvidia-smi` "
               "works";
    return "see in `nvidia-smi` whether the GPU is full or exclusive, or choose another with "
           "--device";
}

static void check_driver(struct diagnosis *diagnosis)
{
    const struct probe *probe = &diagnosis->bare;

    if (probe->stage < STAGE_CONTEXT) {
        note(diagnosis, "driver", CHECK_PROBLEM,
             alloc_string(probe->failure[0] ? probe->failure : "there is no GPU"),
             driver_remedy(probe));
        return;
    }
    note(diagnosis, "driver", probe->driver_version < OLDEST_DRIVER ? CHECK_PROBLEM : CHECK_OK,
         alloc_printf("CUDA %d.%d, %d %s; device %d is %s", probe->driver_version / 1000,
                      probe->driver_version % 1000 / 10, probe->device_count,
                      plural((uint64_t)probe->device_count, "GPU", "GPUs"), diagnosis->device,
                      probe->device_name),
         "update the driver to one for CUDA 12 or later");
}

static void check_cupti(struct diagnosis *diagnosis, const char *setting)
{
    int driver_version = diagnosis->bare.driver_version;

    if (strcmp(setting, "off") == 0) {
        note(diagnosis, "cupti", CHECK_WARNING, alloc_string("switched off: no GPU timings"),
             "unset SLIPSTREAM_CUPTI");
        return;
    }
    void *cupti = cupti_search_open(setting, driver_version ? driver_version : NEWEST_KNOWN_DRIVER);

    if (cupti && dlsym(cupti, "cuptiActivityEnable"))
        note(diagnosis, "cupti", CHECK_OK, alloc_string(path_of(cupti)), NULL);
    else if (strcmp(setting, "auto") != 0)
        note(diagnosis, "cupti", CHECK_WARNING, alloc_printf("no GPU timings: %s", dlerror()),
             "set SLIPSTREAM_CUPTI to the path of a libcupti.so, or unset it");
    else
        note(diagnosis, "cupti", CHECK_WARNING,
             alloc_string("not found: no GPU timings, unless the program brings its own, as "
                          "PyTorch does"),
             "set CUDA_HOME to a toolkit, or SLIPSTREAM_CUPTI to the libcupti.so of one or of the "
             "nvidia-cuda-cupti wheel");
}

static void check_libunwind(struct diagnosis *diagnosis)
{
    char shim[PATH_MAX];

    preload_find_library(shim);
    char *bundled = alloc_printf("%s/slipstream/libunwind.so.8", dirname(shim));
    void *unwinder = dlopen(bundled, RTLD_NOW);

    free(bundled);
    if (!unwinder)
        unwinder = dlopen("libunwind.so.8", RTLD_NOW);
    if (unwinder && dlsym(unwinder, "unw_backtrace"))
        note(diagnosis, "libunwind", CHECK_OK, alloc_string(path_of(unwinder)), NULL);
    else
        note(diagnosis, "libunwind", CHECK_WARNING,
             alloc_string("not found: call stacks come from glibc, which is slower"), REINSTALL);
}

static void check_cores(struct diagnosis *diagnosis)
{
    struct core_limits limits = cores_read_limits();
    unsigned usable = cores_usable(limits);
    char *quota = limits.quota ? alloc_printf("%u", limits.quota) : alloc_string("none");

    note(diagnosis, "cores", usable < ENOUGH_CORES ? CHECK_WARNING : CHECK_OK,
         alloc_printf("%u usable (%u online, affinity %u, cgroup quota %s, %u local %s)", usable,
                      limits.online, limits.affinity, quota, limits.local_ranks,
                      plural(limits.local_ranks, "rank", "ranks")),
         "copies gain from threads, so give each process 4 cores or more: srun --cpus-per-task, "
         "mpirun --bind-to none, docker --cpus");
    free(quota);
}

/* Drivers differ in whether their pinned pages count against the limit, so a trial decides. */
static void check_locked_memory(struct diagnosis *diagnosis, uint64_t wanted_bytes)
{
    struct rlimit limit = {0};
    bool tried = diagnosis->bare.stage >= STAGE_CONTEXT;

    getrlimit(RLIMIT_MEMLOCK, &limit);
    bool enough = tried ? diagnosis->bare.can_pin : limit.rlim_cur >= wanted_bytes;
    const char *verdict = tried ? (enough ? "the driver pinned" : "the driver could not pin")
                                : (enough ? "enough for" : "perhaps too low for");

    note(diagnosis, "locked_memory", enough ? CHECK_OK : CHECK_WARNING,
         alloc_printf("the limit is %s; %s the shim's %s",
                      limit.rlim_cur == RLIM_INFINITY ? "off" : format_bytes(limit.rlim_cur).text,
                      verdict, format_bytes(wanted_bytes).text),
         "raise `ulimit -l` (docker --ulimit memlock=-1), or lower SLIPSTREAM_PINNED_MEMORY");
}

static void check_userfaultfd(struct diagnosis *diagnosis)
{
    int fd = userfault_open();

    if (fd < 0) {
        note(diagnosis, "userfaultfd", CHECK_WARNING,
             alloc_printf("%s: --mode ahead cannot defer downloads", strerror(errno)),
             USERFAULT_REMEDY);
        return;
    }
    close(fd);
    note(diagnosis, "userfaultfd", CHECK_OK, alloc_string("catches kernel-mode faults too"), NULL);
}

static void check_in_place(struct diagnosis *diagnosis, const struct options *options)
{
    static const struct {
        const char *detail;
        const char *remedy;
    } verdicts[] = {
        [PINNING_UNNOTICED] = {"auto and on both pin reused buffers", NULL},
        [PINNING_UNPRIVILEGED] = {"auto pins nothing, because another thread's system call could "
                                  "fail while a buffer is being pinned; on pins reused buffers",
                                  "use --in-place=on, or " USERFAULT_REMEDY},
        [PINNING_OLD_KERNEL] = {"auto pins nothing, because before Linux 5.19 copy-on-write can "
                                "replace a pinned page; on pins reused buffers",
                                "use a newer kernel, or read about --in-place=on in the manual"},
        [PINNING_KERNELS_REACH_PAGEABLE] =
            {"auto pins nothing, because this GPU's kernels can use "
             "pageable memory, but not while it is watched; on pins reused buffers",
             "use --in-place=on if no kernel is given pageable memory"},
        [PINNING_NO_WATCHER] = {"neither auto nor on pins anything, because the kernel would not "
                                "report freed pages",
                                "use Linux 5.14 or later (6.10 on Arm), and let the container's "
                                "seccomp profile allow userfaultfd"},
    };
    enum pinning_support support = pinning_probe();

    if (diagnosis->bare.kernels_reach_pageable && support != PINNING_NO_WATCHER)
        support = PINNING_KERNELS_REACH_PAGEABLE;
    bool is_as_wished = support == PINNING_UNNOTICED || !options_pin_in_place(options) ||
                        (options->in_place == CHOICE_ON && support != PINNING_NO_WATCHER);

    note(diagnosis, "in_place", is_as_wished ? CHECK_OK : CHECK_WARNING,
         support == PINNING_NO_WATCHER
             ? alloc_string(verdicts[support].detail)
             : alloc_printf("%s, up to %s", verdicts[support].detail,
                            format_bytes(pinning_budget_bytes(options->in_place_bytes)).text),
         verdicts[support].remedy);
}

static void check_measurement(struct diagnosis *diagnosis)
{
    const struct probe *bare = &diagnosis->bare;

    if (bare->stage == STAGE_CONTEXT && bare->failure[0])
        note(diagnosis, "measurement", CHECK_WARNING, alloc_string(bare->failure),
             "it needs 256 MiB of device memory and 1 GiB of the host's; free some, or choose "
             "another GPU with --device");
    else if (diagnosis->shim.failure[0])
        note(diagnosis, "measurement", CHECK_PROBLEM,
             alloc_printf("under the shim only, %s", diagnosis->shim.failure),
             "use --mode off on this machine, and report this output as a bug");
}

void check_machine(struct diagnosis *diagnosis, const struct options *options)
{
    check_library(diagnosis);
    check_driver(diagnosis);
    check_cupti(diagnosis, options->cupti);
    check_libunwind(diagnosis);
    check_cores(diagnosis);
    check_locked_memory(diagnosis, options->pinned_bytes);
    check_userfaultfd(diagnosis);
    check_in_place(diagnosis, options);
    check_measurement(diagnosis);
}

/* The settings' reader passes its callback no context. */
static struct diagnosis *being_checked;

static void note_bad_variable(const char *line)
{
    note(being_checked, "settings", CHECK_WARNING, alloc_string(line),
         "correct or unset it; `slipstream run --help` lists the settings");
}

void check_settings(struct diagnosis *diagnosis, struct options *options)
{
    being_checked = diagnosis;
    options_from_environment(options, environ, note_bad_variable);
    being_checked = NULL;
}

void check_program(struct diagnosis *diagnosis, const struct target *target)
{
    note(diagnosis, "program", target->obstacle == OBSTACLE_NONE ? CHECK_OK : CHECK_PROBLEM,
         alloc_printf("%s %s", target->path, target_obstacle_cause(target->obstacle)),
         target_obstacle_remedy(target->obstacle));
}

void diagnosis_free(struct diagnosis *diagnosis)
{
    for (size_t i = 0; i < diagnosis->check_count; i++)
        free(diagnosis->checks[i].detail);
    free(diagnosis->checks);
}
