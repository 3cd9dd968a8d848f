#include "analyzer/base/diag.h"

#include <stdarg.h>
#include <stdio.h>

#include "analyzer/base/progress.h"
#include "analyzer/base/text.h"

__attribute__((format(printf, 2, 0))) static void print_line(const char *prefix, const char *format,
                                                             va_list arguments)
{
    char line[8192];

    vsnprintf(line, sizeof line, format, arguments);
    progress_clear();
    fputs(prefix, stderr);
    text_put(stderr, line);
    fputc('\n', stderr);
}

void diag_error(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    print_line("slipstream: ", format, arguments);
    va_end(arguments);
}

void diag_warning(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    print_line("slipstream: warning: ", format, arguments);
    va_end(arguments);
}
