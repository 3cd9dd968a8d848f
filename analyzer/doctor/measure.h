/* Times copies and launches in the probing child, whose exit releases all that this takes. */
#ifndef ANALYZER_DOCTOR_MEASURE_H
#define ANALYZER_DOCTOR_MEASURE_H

#include "analyzer/doctor/gpu.h"

/* Fills in the probe's times, or its failure. */
bool measure_gpu(const struct gpu *gpu, bool pageable_only);

#endif
