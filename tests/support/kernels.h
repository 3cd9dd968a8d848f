/*
 * The test kernels' arguments and arithmetic. kernels.cu runs them on a GPU, and the simulated
 * driver runs them by name on the host. Each takes one `struct kernel_args`.
 */
#ifndef TESTS_SUPPORT_KERNELS_H
#define TESTS_SUPPORT_KERNELS_H

#include <stdint.h>

#ifdef __CUDACC__
#define KERNEL_INLINE __device__ inline
#else
#define KERNEL_INLINE static inline
#endif

#define KERNEL_NAMES                                                                               \
    {                                                                                              \
        "idle", "fill", "copy", "mix", "fault", "fill_indirect", "fill_wide"                       \
    }

enum kernel {
    KERNEL_IDLE,          /* only the waiting that every kernel does first */
    KERNEL_FILL,          /* dst[i] = pattern_byte(salt, i) */
    KERNEL_COPY,          /* dst[i] = src[i] */
    KERNEL_MIX,           /* dst[i] = mix_byte(dst[i], src[i]) */
    KERNEL_FAULT,         /* an illegal address */
    KERNEL_FILL_INDIRECT, /* fills what the address stored at src points to */
    KERNEL_FILL_WIDE,     /* fills, and takes a `struct wide_args` */
    KERNEL_COUNT,
};

/* One more kernel. Its stack frame is larger than a context's first, so a launch takes device
 * memory: 128 bytes for each thread that the GPU can hold, or 33 MiB on an H200. Give it zeroed
 * arguments. */
#define KERNEL_LARGE_FRAME_NAME "large_frame"

/* And one that takes no parameters. */
#define KERNEL_EMPTY_NAME "empty"

/* The module's one global, a byte array. */
#define KERNEL_TABLE_NAME "table"
#define KERNEL_TABLE_BYTES (4u << 20)

/* No kernel waits longer at its gate. */
#define KERNEL_GATE_LIMIT_NS 8000000000ull

/* A kernel sets `started`, waits for `gate` and `delay_ns`, then works. The three flags are the
 * device addresses of 32-bit words, or 0 for none. */
struct kernel_args {
    uint64_t dst;
    uint64_t src;
    uint64_t bytes;
    uint64_t salt;
    uint64_t delay_ns;
    uint64_t started;   /* set to 1 when the kernel runs */
    uint64_t gate;      /* the kernel waits while this is 0 */
    uint64_t timed_out; /* set to 1 if the gate stayed shut */
};

struct wide_args {
    struct kernel_args args;
    uint64_t unused[32];
};

/* Eight bytes of a pattern that has no period, so a misplaced chunk always shows. */
KERNEL_INLINE uint64_t pattern_word(uint64_t salt, uint64_t index)
{
    uint64_t word = (index + (salt << 36) + salt + 1) * 0x9e3779b97f4a7c15ull;
    return word ^ (word >> 29);
}

KERNEL_INLINE uint8_t pattern_byte(uint64_t salt, uint64_t offset)
{
    return (uint8_t)(pattern_word(salt, offset / 8) >> (offset % 8 * 8));
}

/* Not commutative, so two kernels that swap places give other bytes. */
KERNEL_INLINE uint8_t mix_byte(uint8_t old, uint8_t input)
{
    return (uint8_t)(old * 5 + input + 1);
}

#endif
