/* Writes a diagnosis for people or for programs. Write errors stay in the stream. */
#ifndef ANALYZER_DOCTOR_PRINT_H
#define ANALYZER_DOCTOR_PRINT_H

#include <stdio.h>

#include "analyzer/doctor/checks.h"

void diagnosis_print_text(FILE *out, const struct diagnosis *diagnosis);
void diagnosis_print_json(FILE *out, const struct diagnosis *diagnosis);

#endif
