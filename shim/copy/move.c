#include "shim/copy/move.h"

#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

void move_cached(char *to, const char *from, size_t bytes)
{
    memcpy(to, from, bytes);
}

#if defined(__x86_64__)
#include <cpuid.h>
#include <immintrin.h>

#define LINE_BYTES ((size_t)64)
#define PAGE_BYTES ((size_t)4096)
#define CPUID_CLDEMOTE (1U << 25) /* leaf 7, ecx */
#define PAGES_AT_ONCE 8
#define BAND_BYTES (PAGES_AT_ONCE * PAGE_BYTES)

#define INLINE static inline __attribute__((always_inline))

/* Stores one aligned cache line past the cache. */
typedef void (*line_mover)(char *to, const char *from);

/*
 * The hardware prefetcher stops at each page's end, so one sequential reader waits there. Reading
 * eight pages side by side keeps more loads in flight.
 */
INLINE void stream(char *to, const char *from, size_t bytes, line_mover move_line)
{
    size_t head_bytes = MIN(bytes, -(uintptr_t)to % LINE_BYTES);
    size_t at = head_bytes;

    memcpy(to, from, head_bytes);
    for (; bytes - at >= BAND_BYTES; at += BAND_BYTES) {
        size_t ahead = bytes - at >= 2 * BAND_BYTES ? BAND_BYTES : 0;

        for (size_t column = at; column < at + PAGE_BYTES; column += 2 * LINE_BYTES) {
            for (size_t line = column; line < column + BAND_BYTES; line += PAGE_BYTES) {
                _mm_prefetch(from + line + ahead, _MM_HINT_T1);
                _mm_prefetch(from + line + ahead + LINE_BYTES, _MM_HINT_T1);
                move_line(to + line, from + line);
                move_line(to + line + LINE_BYTES, from + line + LINE_BYTES);
            }
        }
    }
    for (; bytes - at >= LINE_BYTES; at += LINE_BYTES)
        move_line(to + at, from + at);
    memcpy(to + at, from + at, bytes - at);
    _mm_sfence();
}

__attribute__((target("avx512f"))) INLINE void line_avx512(char *to, const char *from)
{
    _mm512_stream_si512((void *)to, _mm512_loadu_si512(from));
}

__attribute__((target("avx"))) INLINE void line_avx(char *to, const char *from)
{
    for (size_t at = 0; at < LINE_BYTES; at += sizeof(__m256i))
        _mm256_stream_si256((void *)(to + at), _mm256_loadu_si256((const void *)(from + at)));
}

INLINE void line_sse2(char *to, const char *from)
{
    for (size_t at = 0; at < LINE_BYTES; at += sizeof(__m128i))
        _mm_stream_si128((void *)(to + at), _mm_loadu_si128((const void *)(from + at)));
}

__attribute__((target("avx512f"))) static void move_avx512(char *to, const char *from, size_t bytes)
{
    stream(to, from, bytes, line_avx512);
}

__attribute__((target("avx"))) static void move_avx(char *to, const char *from, size_t bytes)
{
    stream(to, from, bytes, line_avx);
}

static void move_sse2(char *to, const char *from, size_t bytes)
{
    stream(to, from, bytes, line_sse2);
}

const mover *move_streaming_routines(void)
{
    static const mover routines[] = {move_avx512, move_avx, move_sse2, NULL};

    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx512f"))
        return routines;
    return routines + (__builtin_cpu_supports("avx") ? 1 : 2);
}

__attribute__((target("cldemote"))) static void demote(const char *start, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += LINE_BYTES)
        _cldemote((void *)(uintptr_t)(start + at));
}

/* Each band is fetched eight pages side by side, and the one before it is demoted during that wait.
 */
void move_demoting_target(char *to, const char *from, size_t bytes)
{
    size_t demoted = 0;

    for (size_t at = 0; at < bytes; at += BAND_BYTES) {
        size_t end = MIN(at + BAND_BYTES, bytes);
        bool demotes = at > 0 && end - at == BAND_BYTES;

        for (size_t column = at; column < at + PAGE_BYTES; column += 2 * LINE_BYTES) {
            for (size_t line = column; line < end; line += PAGE_BYTES) {
                _mm_prefetch(from + line, _MM_HINT_T1);
                _mm_prefetch(from + line + LINE_BYTES, _MM_HINT_T1);
                if (demotes)
                    demote(to + line - BAND_BYTES, 2 * LINE_BYTES);
            }
        }
        memcpy(to + at, from + at, end - at);
        demoted = demotes ? at : demoted;
    }
    demote(to + demoted, bytes - demoted);
}

void move_demoting_source(char *to, const char *from, size_t bytes)
{
    move_avx512(to, from, bytes);
    demote(from, bytes);
}

/* Asked once: under a hypervisor, cpuid takes many microseconds. */
bool move_can_demote(void)
{
    static atomic_int answer = -1;

    if (answer < 0) {
        unsigned registers[4] = {0};

        __get_cpuid_count(7, 0, &registers[0], &registers[1], &registers[2], &registers[3]);
        answer = (registers[2] & CPUID_CLDEMOTE) && move_streaming_routines()[0] == move_avx512;
    }
    return answer;
}

#else

bool move_can_demote(void)
{
    return false;
}

void move_demoting_target(char *to, const char *from, size_t bytes)
{
    memcpy(to, from, bytes);
}

void move_demoting_source(char *to, const char *from, size_t bytes)
{
    memcpy(to, from, bytes);
}

const mover *move_streaming_routines(void)
{
    static const mover routines[] = {move_cached, NULL};

    return routines;
}

#endif
