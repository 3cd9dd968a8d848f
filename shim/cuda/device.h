/* What the driver says about a device. Any thread; whatever it will not say is zero or "". */
#ifndef SHIM_CUDA_DEVICE_H
#define SHIM_CUDA_DEVICE_H

#include <stdbool.h>
#include <stddef.h>

#include "shim/cuda/api.h"

struct device_facts {
    int ordinal;
    char name[96];
    char uuid[48];
    char pci_bus_id[24];
    int copy_engines;
    int sm_count;
    int cc_major;
    int cc_minor;
    size_t memory_bytes;
};

void device_describe(int ordinal, struct device_facts *facts);

/* Returns `unknown` if the driver will not say. */
int device_attribute(CUdevice device, CUdevice_attribute attribute, int unknown);

/* The host NUMA node that the device hangs on, or -1. */
int device_numa_node(CUdevice device);

#endif
