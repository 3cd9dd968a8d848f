#include "shim/base/log.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define MAX_WARNINGS 16

static atomic_int warnings;

/* A closed pipe on stderr must not kill a program that never wrote to it. */
static void write_without_sigpipe(const char *line, size_t length)
{
    sigset_t pipe_signal;
    sigset_t before;

    sigemptyset(&pipe_signal);
    sigaddset(&pipe_signal, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe_signal, &before);
    if (write(STDERR_FILENO, line, length) < 0 && errno == EPIPE)
        sigtimedwait(&pipe_signal, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void log_always(const char *text)
{
    char line[1024] = "slipstream: ";
    size_t length = sizeof "slipstream: " - 1;

    /* Paths and values are the user's text; bytes that a terminal might obey are left out. */
    for (; *text && length < sizeof line - 1; text++)
        line[length++] = (char)(*text >= ' ' && *text <= '~' ? *text : '?');
    line[length++] = '\n';
    write_without_sigpipe(line, length);
}

__attribute__((format(printf, 1, 0))) static void warn(const char *format, va_list arguments)
{
    char text[1024];

    if (atomic_fetch_add(&warnings, 1) >= MAX_WARNINGS)
        return;
    vsnprintf(text, sizeof text, format, arguments);
    log_always(text);
}

void log_warning(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    warn(format, arguments);
    va_end(arguments);
}

void log_once(atomic_flag *said, const char *format, ...)
{
    va_list arguments;

    if (atomic_flag_test_and_set(said))
        return;
    va_start(arguments, format);
    warn(format, arguments);
    va_end(arguments);
}

void log_silence(void)
{
    warnings = MAX_WARNINGS;
}
