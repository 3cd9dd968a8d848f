# Programs on the driver API, for the simulated driver and for a GPU alike.

EXACT_DIR   := $(BUILD)/tests/exact
GPU_SUPPORT := $(call objects,tests/support/gpu.c tests/support/pattern.c)

$(EXACT_DIR)/copy_loop: $(BUILD)/obj/tests/exact/copy_loop.o $(GPU_SUPPORT)
	$(call say,LINK)
	$(Q)$(LINK) $^ -ldl -o $@

TEST_PROGRAMS     += $(EXACT_DIR)/copy_loop
GPU_TEST_PROGRAMS += $(EXACT_DIR)/copy_loop
