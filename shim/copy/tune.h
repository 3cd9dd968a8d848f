#ifndef SHIM_COPY_TUNE_H
#define SHIM_COPY_TUNE_H
#ifdef SHIM_TUNING
__attribute__((weak, visibility("default"))) unsigned slip_tune[32];
#define TUNE(i, fallback) (slip_tune[i] ? slip_tune[i] : (unsigned)(fallback))
#else
#define TUNE(i, fallback) ((unsigned)(fallback))
#endif
#endif
