/*
 * Text for people: headings, wrapped paragraphs and aligned tables. Whatever goes through these
 * functions is made safe for a terminal.
 */
#ifndef ANALYZER_OUTPUT_SCREEN_H
#define ANALYZER_OUTPUT_SCREEN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#define SCREEN_COLUMNS 100

/* In the order of screen_color_names. */
enum color_choice {
    COLOR_AUTO, /* on a terminal, unless NO_COLOR is set or TERM is dumb */
    COLOR_ALWAYS,
    COLOR_NEVER,
};

enum style {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_DIM,
    STYLE_WARNING,
    STYLE_KERNEL,
    STYLE_COPY,
};

struct screen {
    FILE *out;
    bool has_color;
    bool has_unicode;
};

extern const char *const screen_color_names[];

struct screen screen_open(FILE *out, enum color_choice color);

/* As text_printf, in a style. */
__attribute__((format(printf, 3, 4))) void screen_print(const struct screen *screen,
                                                        enum style style, const char *format, ...);

/* A blank line and a bold one. */
__attribute__((format(printf, 2, 3))) void screen_heading(const struct screen *screen,
                                                          const char *format, ...);

/* Wraps `text`; its first line follows `lead`, and the others are indented as far. */
void screen_paragraph(const struct screen *screen, enum style style, const char *lead,
                      const char *text);

/* Start with `struct table table = {.alignments = "lrr"};`: a letter for each column. The first
 * row is the header. */
struct table {
    const char *alignments;
    char **cells;
    size_t cell_count;
};

__attribute__((format(printf, 2, 3))) void table_cell(struct table *table, const char *format, ...);

/* Adds the cells of a list that "|" separates. */
void table_header(struct table *table, const char *names);

/* Prints the table, indented, and frees its cells. */
void table_print(struct table *table, const struct screen *screen, int indent);

#endif
