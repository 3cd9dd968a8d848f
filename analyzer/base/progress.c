#include "analyzer/base/progress.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#include "analyzer/base/clock.h"

#define FIRST_DELAY_MS 1000
#define REDRAW_MS 100
#define LINE_COLUMNS 64

static int64_t next_draw_ms;
static bool is_drawn;

void progress_show(const char *step, uint64_t done, uint64_t total)
{
    char line[LINE_COLUMNS + 1];
    int64_t now_ms = (int64_t)clock_now_ns() / 1000000;

    if (!next_draw_ms)
        next_draw_ms = now_ms + FIRST_DELAY_MS;
    if (now_ms < next_draw_ms)
        return;
    next_draw_ms = now_ms + REDRAW_MS;
    if (!isatty(STDERR_FILENO))
        return;
    if (total)
        snprintf(line, sizeof line, "%s: %" PRIu64 " of %" PRIu64, step, done, total);
    else
        snprintf(line, sizeof line, "%s: %" PRIu64, step, done);
    fprintf(stderr, "\r%-*s", LINE_COLUMNS, line);
    is_drawn = true;
}

void progress_clear(void)
{
    if (is_drawn)
        fprintf(stderr, "\r%*s\r", LINE_COLUMNS, "");
    is_drawn = false;
}
