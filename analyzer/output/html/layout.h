/* The page's tracks, and the names that its records refer to by index. */
#ifndef ANALYZER_OUTPUT_HTML_LAYOUT_H
#define ANALYZER_OUTPUT_HTML_LAYOUT_H

#include <stdio.h>

#include "analyzer/output/tracks.h"

/* As JSON. Write errors stay in the stream. */
void layout_write(FILE *out, const struct tracks *tracks);

#endif
