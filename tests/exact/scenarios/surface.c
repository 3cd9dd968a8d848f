/* The rest of the copy surface: pitched copies, symbols, batches and arrays. */
#include "tests/exact/scenarios/scenario.h"

#include <string.h>

struct box {
    size_t width_bytes, height, depth;
    size_t host_pitch_bytes, device_pitch_bytes;
    const char *path;
};

/* The box starts at (3, 2, 1) on the host and at (16, 1, 0) on the device; in 2D, z is 0. */
static CUDA_MEMCPY3D describe(const struct box *box, uint8_t *host, CUdeviceptr device, bool up)
{
    CUDA_MEMCPY3D copy = {
        .WidthInBytes = box->width_bytes, .Height = box->height, .Depth = box->depth};
    size_t host_x = box->host_pitch_bytes > box->width_bytes ? 3 : 0;
    size_t device_x = box->device_pitch_bytes > box->width_bytes ? 16 : 0;
    copy.srcHost = copy.dstHost = host;
    copy.srcDevice = copy.dstDevice = device;
    *(up ? &copy.srcMemoryType : &copy.dstMemoryType) = CU_MEMORYTYPE_HOST;
    *(up ? &copy.srcXInBytes : &copy.dstXInBytes) = host_x;
    *(up ? &copy.srcY : &copy.dstY) = 2;
    *(up ? &copy.srcZ : &copy.dstZ) = box->depth > 1;
    *(up ? &copy.srcPitch : &copy.dstPitch) = box->host_pitch_bytes;
    *(up ? &copy.srcHeight : &copy.dstHeight) = box->height + 3;
    *(up ? &copy.dstMemoryType : &copy.srcMemoryType) = CU_MEMORYTYPE_DEVICE;
    *(up ? &copy.dstXInBytes : &copy.srcXInBytes) = device_x;
    *(up ? &copy.dstY : &copy.srcY) = 1;
    *(up ? &copy.dstPitch : &copy.srcPitch) = box->device_pitch_bytes;
    *(up ? &copy.dstHeight : &copy.srcHeight) = box->height + 1;
    return copy;
}

static void copy_on_host(const CUDA_MEMCPY3D *c, uint8_t *dst, const uint8_t *src)
{
    for (size_t z = 0; z < c->Depth; z++)
        for (size_t y = 0; y < c->Height; y++)
            memcpy(
                dst + ((c->dstZ + z) * c->dstHeight + c->dstY + y) * c->dstPitch + c->dstXInBytes,
                src + ((c->srcZ + z) * c->srcHeight + c->srcY + y) * c->srcPitch + c->srcXInBytes,
                c->WidthInBytes);
}

static CUresult submit(const CUDA_MEMCPY3D *copy, bool async)
{
    if (copy->Depth > 1)
        return async ? cu.Memcpy3DAsync(copy, NULL) : cu.Memcpy3D(copy);
    CUDA_MEMCPY2D flat = flatten_copy(copy);
    return async ? cu.Memcpy2DAsync(&flat, NULL) : cu.Memcpy2D(&flat);
}

static void copy_box(const struct box *box, bool async)
{
    size_t host_bytes = box->host_pitch_bytes * (box->height + 3) * (box->depth + 1);
    size_t device_bytes = box->device_pitch_bytes * (box->height + 1) * box->depth;
    size_t bytes = box->width_bytes * box->height * box->depth;
    uint8_t *host = host_pattern(host_bytes, 1), *host_model = host_pattern(host_bytes, 3);
    uint8_t *device_model = host_pattern(device_bytes, 2), *read_back = host_buffer(device_bytes);
    CUdeviceptr device = device_buffer(device_bytes);

    CUDA_MEMCPY3D up = describe(box, host, device, true), down = describe(box, host, device, false);
    slow_fill(NULL, device, device_bytes, 2);
    OK(submit(&up, async));
    copy_on_host(&up, device_model, host);
    pattern_fill(host, host_bytes, 3);
    OK(cu.MemcpyDtoH(read_back, device, device_bytes));
    CHECK(memcmp(read_back, device_model, device_bytes) == 0);

    OK(submit(&down, async));
    /* Unlike a linear one, an asynchronous pitched download is not known to be complete here. */
    OK(cu.StreamSynchronize(NULL));
    copy_on_host(&down, host_model, device_model);
    CHECK(memcmp(host, host_model, host_bytes) == 0);
    expect("h2d", NULL, bytes, box->path);
    expect("d2h", NULL, bytes, box->path);
}

SCENARIO(pitched_2d_copies_leave_the_gaps)
{
    const struct box boxes[] = {
        {3001, 1100, 1, 3077, 3072, REWRITTEN},
        {4096, 801, 1, 4100, 4096, REWRITTEN},
        {3003, 1000, 1, 3003, 3584, REWRITTEN},
        {MIB + 7, 3, 1, MIB + 99, MIB + 512, REWRITTEN},
        {5, 3000, 1, 11, 512, REWRITTEN "|passed/shape"},
    };
    for (size_t i = 0; i < sizeof boxes / sizeof *boxes; i++)
        copy_box(&boxes[i], i % 2);
}

SCENARIO(pitched_3d_copies_leave_the_gaps)
{
    const struct box boxes[] = {
        {2001, 300, 7, 2050, 2048, REWRITTEN},
        {2048, 299, 6, 2048, 2048, REWRITTEN},
        {1500, 3, 200, 1600, 1536, REWRITTEN "|passed/shape"},
    };
    for (size_t i = 0; i < sizeof boxes / sizeof *boxes; i++)
        copy_box(&boxes[i], i % 2);
}

SCENARIO(pitched_copies_that_the_driver_refuses)
{
    struct box box = {3001, 1000, 1, 3077, 3072, NULL};
    size_t device_bytes = box.device_pitch_bytes * box.height;
    CUdeviceptr device = device_pattern(device_bytes, 1);
    uint8_t *host = host_buffer(4 * MIB);
    for (int up = 0; up <= 1; up++) {
        /* The box starts in row 1, so its last row is outside. */
        CUDA_MEMCPY3D copy = describe(&box, host, device, up);
        NOTE_RESULT(submit(&copy, false));
        copy.Height = 900;
        *(up ? &copy.srcPitch : &copy.dstPitch) = 3000;
        NOTE_RESULT(submit(&copy, false));
        copy = describe(&box, host, device, up);
        copy.Depth = 2;
        copy.Height = 300;
        copy.srcHeight = copy.dstHeight = 299;
        NOTE_RESULT(submit(&copy, false));
    }
    note("the host side is untouched: %d", is_zero(host, 4 * MIB));
    note_device(device, device_bytes, 1);
}

SCENARIO(copies_to_and_from_a_symbol)
{
    CUdeviceptr table;
    size_t bytes;
    OK(cu.ModuleGetGlobal(&table, &bytes, gpu.module, KERNEL_TABLE_NAME));
    uint8_t *source = host_pattern(bytes + 1, 1), *result = host_buffer(bytes);
    slow_fill(NULL, table, bytes, 2);
    OK(cu.MemcpyHtoD(table, source, bytes));
    NOTE_RESULT(cu.MemcpyHtoD(table, source, bytes + 1));
    OK(cu.MemcpyDtoH(result, table, bytes));
    CHECK_HOST(result, bytes, 1);
    expect("h2d", source, bytes, "landed");
    expect("d2h", result, bytes, "staged");
}

#if CUDA_VERSION >= 13000
enum {
    BATCH = 3
};

static void upload_batch(CUmemcpySrcAccessOrder order, bool busy, const char *path)
{
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr to[BATCH], from[BATCH];
    size_t sizes[BATCH], total_bytes = 0;
    for (size_t i = 0; i < BATCH; i++) {
        sizes[i] = (i + 1) * MIB + 2 * (size_t)order + busy;
        total_bytes += sizes[i];
        to[i] = device_buffer(sizes[i]);
        from[i] = (uintptr_t)host_pattern(sizes[i], i);
    }
    if (busy)
        slow_fill(stream, to[0], sizes[0], 9);
    CUmemcpyAttributes attributes = {.srcAccessOrder = order};
    OK(cu.MemcpyBatchAsync(to, from, sizes, BATCH, &attributes, (size_t[]){0}, 1, stream));
    /* Driver 580 was seen to read a large pageable source after the call, whatever the order. */
    bool is_ours = under_shim() && !busy;
    for (size_t i = 0; i < BATCH && is_ours && order == CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL;
         i++)
        memset((void *)from[i], 0, sizes[i]);
    for (size_t i = 0; i < BATCH; i++)
        CHECK_DEVICE(to[i], sizes[i], i);
    if (path)
        expect("any", NULL, total_bytes, path);
}

SCENARIO(batch_is_rewritten_where_its_order_allows)
{
    upload_batch(CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL, false, REWRITTEN);
    upload_batch(CU_MEMCPY_SRC_ACCESS_ORDER_ANY, false, REWRITTEN);
    upload_batch(CU_MEMCPY_SRC_ACCESS_ORDER_STREAM, false, "passed/batch_order");
    upload_batch(CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL, true, NULL);
    upload_batch(CU_MEMCPY_SRC_ACCESS_ORDER_ANY, true, NULL);
}

SCENARIO(batch_that_the_driver_refuses)
{
    CUdeviceptr to[] = {device_pattern(BIG, 1), device_pattern(BIG, 1)};
    CUdeviceptr from[] = {(uintptr_t)host_pattern(BIG, 2), (uintptr_t)host_pattern(BIG + 1, 2)};
    CUmemcpyAttributes any = {.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_ANY};
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    size_t sizes[] = {BIG, BIG + 1}, first = 0;
    NOTE_RESULT(cu.MemcpyBatchAsync(to, from, sizes, 1, &any, &first, 1, NULL));
    NOTE_RESULT(cu.MemcpyBatchAsync(to, from, sizes, 0, &any, &first, 1, stream));
    NOTE_RESULT(cu.MemcpyBatchAsync(to, from, sizes, 2, &any, &first, 1, stream));
    note_device(to[0], BIG, 1);
    note_device(to[1], BIG, 1);
}
#else
SCENARIO(batch_is_rewritten_where_its_order_allows)
{
    skip("the headers have no batch copies");
}

SCENARIO(batch_that_the_driver_refuses)
{
    skip("the headers have no batch copies");
}
#endif

SCENARIO(arrays_are_passed_through)
{
    size_t width = 2048, height = 1501, bytes = width * height, row_bytes = 16001;
    CUarray plane, row;
    OK(cu.ArrayCreate(&plane,
                      &(CUDA_ARRAY_DESCRIPTOR){width, height, CU_AD_FORMAT_UNSIGNED_INT8, 1}));
    OK(cu.ArrayCreate(&row, &(CUDA_ARRAY_DESCRIPTOR){row_bytes, 0, CU_AD_FORMAT_UNSIGNED_INT8, 1}));
    uint8_t *source = host_pattern(bytes, 1), *result = host_buffer(bytes);
    OK(cu.MemcpyHtoA(row, 0, source, row_bytes));
    OK(cu.MemcpyAtoH(result, row, 0, row_bytes));
    CHECK_HOST(result, row_bytes, 1);
    expect("any", NULL, row_bytes, "passed/array");

    CUDA_MEMCPY2D copy = {.srcHost = source,
                          .dstHost = result,
                          .srcArray = plane,
                          .dstArray = plane,
                          .srcPitch = width,
                          .dstPitch = width,
                          .WidthInBytes = width,
                          .Height = height};
    copy.srcMemoryType = CU_MEMORYTYPE_HOST;
    copy.dstMemoryType = CU_MEMORYTYPE_ARRAY;
    OK(cu.Memcpy2D(&copy));
    copy.srcMemoryType = CU_MEMORYTYPE_ARRAY;
    copy.dstMemoryType = CU_MEMORYTYPE_HOST;
    OK(cu.Memcpy2D(&copy));
    CHECK_HOST(result, bytes, 1);
    expect("any", NULL, bytes, "passed/array");
}

SCENARIO(copies_within_one_side_are_passed_through)
{
    size_t bytes = BIG + 21;
    CUdeviceptr from = device_pattern(bytes, 1), to = device_buffer(bytes);
    OK(cu.Memcpy(to, from, bytes));
    CHECK_DEVICE(to, bytes, 1);
    uint8_t *source = host_pattern(bytes, 2), *result = host_buffer(bytes);
    OK(cu.Memcpy((uintptr_t)result, (uintptr_t)source, bytes));
    CHECK_HOST(result, bytes, 2);
    expect("d2d", NULL, bytes, "passed/not_host_device");
    expect("h2h", NULL, bytes, "passed/not_host_device");
}
