/* The timeline's data for the HTML page, which records.js reads. Write errors stay in the stream.
 */
#ifndef ANALYZER_OUTPUT_HTML_RECORDS_H
#define ANALYZER_OUTPUT_HTML_RECORDS_H

#include <stdio.h>

#include "analyzer/analysis/graph/critical_path.h"
#include "analyzer/output/tracks.h"

/* Names, the list of tracks and the totals of the path, as JSON. */
void records_write_layout(FILE *out, const struct tracks *tracks, const struct critical_path *path);

/* Every op, call, range, step of the path and row, as numbers: packed, deflated and in base64. */
void records_write_packed(FILE *out, const struct tracks *tracks, const struct critical_path *path);

#endif
