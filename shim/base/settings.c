#include "shim/base/settings.h"

#include <unistd.h>

#include "shim/base/log.h"

struct options settings;

static void ignore(const char *line)
{
    (void)line;
}

static void warn(const char *line)
{
    log_warning("%s", line);
}

void settings_load(void)
{
    /* The first pass finds out whether the second may speak. */
    options_from_environment(&settings, environ, ignore);
    if (settings.quiet)
        log_silence();
    options_from_environment(&settings, environ, warn);
}
