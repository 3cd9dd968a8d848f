/* The importers. Each reads staging->path, links the trace, and fails through staging_fail(). */
#ifndef ANALYZER_IMPORT_FORMATS_H
#define ANALYZER_IMPORT_FORMATS_H

#include "analyzer/import/staging.h"

void nsys_import(struct staging *staging);
void kineto_import(struct staging *staging);

#endif
