#include "analyzer/doctor/probe.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "analyzer/base/diag.h"
#include "analyzer/launch/launch.h"

const uint64_t probe_sizes[PROBE_SIZE_COUNT] = {4, 64 << 10, 1 << 20, 16 << 20,
                                                PROBE_LARGEST_BYTES};

static void note_death(int wait_status, struct probe *probe)
{
    int number = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;

    if (number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT)
        exit(launch_pass_on_status(wait_status));
    *probe = (struct probe){.died = true};
    if (number == SIGALRM)
        snprintf(probe->failure, PROBE_TEXT_BYTES, "the driver gave no answer in %d s",
                 PROBE_TIME_LIMIT_S);
    else
        snprintf(probe->failure, PROBE_TEXT_BYTES, "a process that used the driver ended early: %s",
                 number ? strsignal(number) : "it gave no result");
}

void probe_run(enum probe_task task, int device, struct probe *probe)
{
    char task_flag[32];
    char device_flag[32];
    char *argv[] = {(char[]){"/proc/self/exe"}, (char[]){"doctor"}, task_flag, device_flag, NULL};
    char *variables[] = {(char[]){"SLIPSTREAM_MODE=exact"},   (char[]){"SLIPSTREAM_TRACE=off"},
                         (char[]){"SLIPSTREAM_WARM_UP=0"},    (char[]){"SLIPSTREAM_QUIET=on"},
                         (char[]){"SLIPSTREAM_IN_PLACE=off"}, NULL};
    struct launch_request request = {
        .argv = argv,
        .variables = variables,
        .bare = task != PROBE_MEASURE_SHIM,
        .stdout_fd = memfd_create("probe", MFD_CLOEXEC),
    };
    struct launch_result result;

    snprintf(task_flag, sizeof task_flag, "--" PROBE_FLAG "=%d", (int)task);
    snprintf(device_flag, sizeof device_flag, "--device=%d", device);
    if (request.stdout_fd <= 0 || launch_program(&request, &result) != 0) {
        *probe = (struct probe){.died = true, .failure = "a process could not be started"};
    } else {
        if (result.wait_status != 0 ||
            pread(request.stdout_fd, probe, sizeof *probe, 0) != sizeof *probe)
            note_death(result.wait_status, probe);
        launch_result_free(&result);
    }
    close(request.stdout_fd);
}
