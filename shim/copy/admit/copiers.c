#include "shim/copy/admit/copiers.h"

_Thread_local bool copiers_has_this_thread;
atomic_uint copiers_count;
