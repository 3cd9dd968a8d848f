/*
 * The driver copies on the calling core, and so evicts the program's code and data from its cache.
 * The shim's workers and a pinned copy do not. Pure.
 */
#ifndef ANALYZER_PREDICT_COLD_CACHE_H
#define ANALYZER_PREDICT_COLD_CACHE_H

#include "analyzer/predict/recording.h"

/* The most by which the host's own work in the span takes longer when the driver makes the copies
 * that the shim would rewrite. */
double cold_cache_most_ns(const struct recording *recording);

#endif
