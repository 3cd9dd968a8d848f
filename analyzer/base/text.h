/* Text from a trace or a file name, made safe to show. Pure. */
#ifndef ANALYZER_BASE_TEXT_H
#define ANALYZER_BASE_TEXT_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define TEXT_INVALID UINT32_MAX

/* Reads one UTF-8 character and moves past it. Moves past one byte and returns TEXT_INVALID for
 * anything that is not well-formed. Not to be called at the terminating NUL. */
uint32_t text_next(const char **cursor);

/* Whether a terminal might act on the character: C0 and C1 controls, line separators, and the
 * marks that reorder text. */
bool text_is_control(uint32_t character);

/* Writes `text` with each byte of a control or invalid character as \xNN. */
void text_put(FILE *out, const char *text);

/* printf for one line's worth: the whole result goes through text_put, but for a final newline
 * in the format. */
__attribute__((format(printf, 2, 3))) void text_printf(FILE *out, const char *format, ...);

/* text_printf with two strings of our own, written as they are, around the text. */
__attribute__((format(printf, 4, 0))) void text_vprintf_between(FILE *out, const char *before,
                                                                const char *after,
                                                                const char *format,
                                                                va_list arguments);

/* The same text as text_put writes, cut to `max_characters` with "..." at the end. To be freed. */
char *text_shorten(const char *text, size_t max_characters);

size_t text_characters(const char *text);

/* What follows the last slash. */
const char *text_base_name(const char *path);

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

#endif
