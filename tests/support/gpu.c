#include "tests/support/gpu.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "common/embed.h"

#ifdef KERNELS_PTX
EMBED_FILE(kernels_ptx, KERNELS_PTX);
#else
/* Without nvcc the programs run only on the simulated driver, which reads no code. */
static const char kernels_ptx[] = "";
#endif

struct driver cu, cu_per_thread;
static PFN_cuGetProcAddress_v12000 resolver;

void fail_at(const char *file, int line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fflush(stdout);
    fprintf(stderr, "%s:%d: ", file, line);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    /* Exit handlers could wait for a kernel that this failure has left waiting. */
    _exit(1);
}

void *driver_function(const char *name, int version, bool per_thread)
{
    void *address = NULL;
    CUdriverProcAddressQueryResult status;
    /* Per-thread variants came with CUDA 7; no signature here changed between its version and 7. */
    OK(resolver(name, &address, per_thread && version < 7000 ? 7000 : version,
                per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM
                           : CU_GET_PROC_ADDRESS_LEGACY_STREAM,
                &status));
    if (!address)
        fail_at(__FILE__, __LINE__, "the driver has no %s of version %d", name, version);
    return address;
}

static void fill_table(struct driver *table, bool per_thread)
{
#define LOOK_UP(name, version) table->name = driver_function("cu" #name, version, per_thread);
    DRIVER_FUNCTIONS(LOOK_UP)
    LOOK_UP(CtxCreate, 3020)
}

void driver_open(void)
{
    if (resolver)
        return;
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library)
        fail_at(__FILE__, __LINE__, "%s", dlerror());
    resolver = dlsym(library, "cuGetProcAddress_v2");
    CHECK(resolver != NULL);
    resolver = driver_function("cuGetProcAddress", 12000, false);
    fill_table(&cu, false);
    fill_table(&cu_per_thread, true);
    OK(cu.Init(0));
}

void gpu_open(struct gpu *gpu, CUdevice device)
{
    driver_open();
    OK(cu.DevicePrimaryCtxRetain(&gpu->context, device));
    OK(cu.CtxSetCurrent(gpu->context));
    gpu_load(gpu);
}

void gpu_load(struct gpu *gpu)
{
    static const char *const names[] = KERNEL_NAMES;
    OK(cu.CtxGetCurrent(&gpu->context));
    OK(cu.ModuleLoadData(&gpu->module, kernels_ptx));
    for (int i = 0; i < KERNEL_COUNT; i++)
        OK(cu.ModuleGetFunction(&gpu->kernels[i], gpu->module, names[i]));
}

const void *gpu_module_image(void)
{
    return kernels_ptx;
}

CUresult gpu_launch(const struct gpu *gpu, enum kernel kernel, CUstream stream,
                    struct kernel_args args)
{
    unsigned blocks = kernel == KERNEL_IDLE ? 1 : 32;
    return cu.LaunchKernel(gpu->kernels[kernel], blocks, 1, 1, 256, 1, 1, 0, stream,
                           (void *[]){&(struct wide_args){.args = args}}, NULL);
}

CUDA_MEMCPY2D flatten_copy(const CUDA_MEMCPY3D *copy)
{
    return (CUDA_MEMCPY2D){
        .srcXInBytes = copy->srcXInBytes,
        .srcY = copy->srcY,
        .srcMemoryType = copy->srcMemoryType,
        .srcHost = copy->srcHost,
        .srcDevice = copy->srcDevice,
        .srcPitch = copy->srcPitch,
        .dstXInBytes = copy->dstXInBytes,
        .dstY = copy->dstY,
        .dstMemoryType = copy->dstMemoryType,
        .dstHost = copy->dstHost,
        .dstDevice = copy->dstDevice,
        .dstPitch = copy->dstPitch,
        .WidthInBytes = copy->WidthInBytes,
        .Height = copy->Height,
    };
}

bool is_simulated(void)
{
    char name[64];
    OK(cu.DeviceGetName(name, sizeof name, 0));
    return strcmp(name, "Simulated GPU") == 0;
}

uint8_t *map_pages(size_t bytes)
{
    void *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(start != MAP_FAILED);
    return start;
}

void sleep_ns(uint64_t duration_ns)
{
    struct timespec left = {(time_t)(duration_ns / 1000000000), (long)(duration_ns % 1000000000)};
    while (nanosleep(&left, &left) != 0) {
    }
}
