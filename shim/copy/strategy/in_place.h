/* The strategy for a buffer that the program reuses: DMAs go straight from and to its own pages. It
 * returns when the stream's earlier work and the whole transfer are done. */
#ifndef SHIM_COPY_STRATEGY_IN_PLACE_H
#define SHIM_COPY_STRATEGY_IN_PLACE_H

#include "shim/copy/strategy/strategy.h"

extern const struct strategy in_place_strategy;

#endif
