/* --verify: a plain second reading of the device, which uses neither the workers nor the plan. */
#include <string.h>

#include "shim/base/bytes.h"
#include "shim/base/log.h"
#include "shim/copy/paths.h"
#include "shim/cuda/driver.h"

static bool host_equals(const struct shape *host, size_t offset, size_t bytes, const char *packed)
{
    for (size_t done = 0; done < bytes;) {
        struct block row = shape_block(host, offset + done, MIN(bytes - done, host->row_bytes));

        if (memcmp((const char *)row.start, packed + done, row.row_bytes) != 0)
            return false;
        done += row.row_bytes;
    }
    return true;
}

enum reason verify_transfer(const struct transfer *transfer, struct lane *lane)
{
    for (size_t offset = 0; offset < transfer->bytes; offset += lane->ring_bytes) {
        size_t bytes = MIN(lane->ring_bytes, transfer->bytes - offset);

        if (lane_queue_dma(transfer, ROLE_VERIFY, &lane->stream, &transfer->device, offset, bytes,
                           lane->ring) != CUDA_SUCCESS ||
            driver.cuStreamSynchronize(lane->stream.handle) != CUDA_SUCCESS)
            return REASON_DRIVER_ERROR;
        if (!host_equals(&transfer->host, offset, bytes, lane->ring)) {
            log_warning("verify: %s of %zu bytes differed when read back, and the driver repeats "
                        "it. If another thread writes its source, try SLIPSTREAM_EARLY_READ=off",
                        transfer->is_upload ? "an upload" : "a download", transfer->bytes);
            return REASON_VERIFY_FAILED;
        }
    }
    return reason_none;
}
