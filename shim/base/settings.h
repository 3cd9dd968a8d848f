/* The process's settings. Loaded once, when CUDA starts; read-only for every thread after that. */
#ifndef SHIM_BASE_SETTINGS_H
#define SHIM_BASE_SETTINGS_H

#include "common/options.h"

extern struct options settings;

/* A bad value keeps its default and gets a warning. */
void settings_load(void);

/* A size that the user has chosen says which copies to rewrite, whatever they gain. */
static inline bool settings_allow_stepping_back(void)
{
    return settings.step_back && settings.min_bytes == OPTION_AUTO;
}

#endif
