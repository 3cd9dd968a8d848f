# The simulated driver and CUPTI, and what the programs that run on them or on a GPU share.

SIM_DIR  := $(BUILD)/tests/sim
SIM_LIBS := $(SIM_DIR)/libcuda.so.1 $(SIM_DIR)/libcupti.so
SIM_LINK  = $(LINK) -shared -Wl,-Bsymbolic,-z,nodelete
cuda_major = $(shell echo CUDA_VERSION | $(CC) $(CUDA_INCLUDE) -include cuda.h -E -P - | \
                     tail -n 1 | cut -c 1-2)

$(BUILD)/obj/tests/sim/%.o: CPPFLAGS += -fvisibility=hidden

$(SIM_DIR)/libcuda.so.1: $(call objects,$(filter-out %/cupti.c,$(wildcard tests/sim/*.c)) \
                                        tests/support/pattern.c)
	$(call say,LINK)
	$(Q)$(SIM_LINK) -Wl,-soname,libcuda.so.1 $^ -o $@

$(SIM_DIR)/libcupti.so: $(BUILD)/obj/tests/sim/cupti.o $(SIM_DIR)/libcuda.so.1
	$(call say,LINK)
	$(Q)$(SIM_LINK) -Wl,-soname,libcupti.so.$(cuda_major),-rpath,'$$ORIGIN' $^ -o $@
	$(Q)ln -f $@ $@.$(cuda_major)

# Bulk byte loops, where most of the tests' time would otherwise go.
$(BUILD)/obj/tests/support/pattern.o: CPPFLAGS += -ftree-vectorize -fvect-cost-model=dynamic

ifneq ($(NVCC),)
KERNELS_PTX := $(BUILD)/obj/tests/support/kernels.ptx

$(KERNELS_PTX): tests/support/kernels.cu tests/support/kernels.h
	$(call say,NVCC)
	$(Q)$(NVCC) -I. -ptx -arch=compute_75 $< -o $@

$(BUILD)/obj/tests/support/gpu.o: $(KERNELS_PTX)
$(BUILD)/obj/tests/support/gpu.o: CPPFLAGS += -DKERNELS_PTX='"$(KERNELS_PTX)"'
endif

.PHONY: sim

sim: $(SIM_LIBS)

TEST_PROGRAMS += $(SIM_LIBS)
