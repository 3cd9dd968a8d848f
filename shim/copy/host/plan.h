/*
 * How a copy is cut up. A *piece* is what one thread moves between the program's memory and the
 * ring in one go; a *chunk* is what one DMA moves between the ring and the device. Pure.
 */
#ifndef SHIM_COPY_HOST_PLAN_H
#define SHIM_COPY_HOST_PLAN_H

#include <stdbool.h>
#include <stddef.h>

#define MAX_RING_PIECES 1024

enum plan_kind {
    PLAN_UPLOAD,
    PLAN_FRESH_UPLOAD, /* from pages that will fault */
    PLAN_DOWNLOAD,
    PLAN_BACKGROUND_DOWNLOAD, /* shares the workers with the program's next copies */
    PLAN_FRESH_DOWNLOAD,      /* a download whose pace is set by page faults */
};

struct plan {
    size_t bytes;
    size_t ring_bytes;      /* a power of two */
    size_t piece_bytes;     /* likewise */
    size_t min_chunk_bytes; /* likewise */
    size_t max_chunk_bytes; /* likewise */
    unsigned helpers;       /* workers worth waking */
    bool caps_helpers;      /* no more than `helpers` may join in */
    bool is_upload;
    bool is_fresh;  /* page faults set its pace */
    bool prefaults; /* its pages are faulted in ahead, a page table at a time */
    bool demotes;   /* the ring's lines; see move.h */
};

struct plan plan_make(enum plan_kind kind, size_t bytes, size_t ring_bytes, unsigned workers,
                      bool can_demote);

/* For a copy whose workers must first be woken, and will sleep again after it. */
void plan_after_pause(struct plan *plan);

/* The next chunk of an upload whose first `ready` bytes are in the ring, or 0 to wait. */
size_t plan_upload_chunk(const struct plan *plan, size_t submitted, size_t ready,
                         unsigned in_flight);

/* The next chunk of a download whose first `emptied` bytes have left the ring, or 0 to wait. */
size_t plan_download_chunk(const struct plan *plan, size_t submitted, size_t emptied);

#endif
