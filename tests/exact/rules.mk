# Programs on the driver API, for the simulated driver and for a GPU alike.

EXACT_DIR   := $(BUILD)/tests/exact
GPU_SUPPORT := $(call objects,tests/support/gpu.c tests/support/pattern.c)

$(EXACT_DIR)/copy_loop: $(BUILD)/obj/tests/exact/copy_loop.o $(GPU_SUPPORT)
	$(call say,LINK)
	$(Q)$(LINK) $^ -ldl -o $@

$(EXACT_DIR)/scenarios: $(call objects,$(wildcard tests/exact/scenarios/*.c)) $(GPU_SUPPORT)
	$(call say,LINK)
	$(Q)$(LINK) $^ -ldl -o $@

$(EXACT_DIR)/fail_resource.so: $(BUILD)/obj/tests/exact/fail_resource.o
	$(call say,LINK)
	$(Q)$(LINK) -shared $^ -ldl -o $@

TSAN_PROGRAMS     += lib/libslipstream.so tests/sim/libcupti.so tests/exact/scenarios
TEST_PROGRAMS     += $(EXACT_DIR)/copy_loop $(EXACT_DIR)/scenarios $(EXACT_DIR)/fail_resource.so
GPU_TEST_PROGRAMS += $(EXACT_DIR)/copy_loop $(EXACT_DIR)/scenarios

.PHONY: test-safeguards

SAFEGUARD_PROGRAMS := sim $(EXACT_DIR)/scenarios $(BUILD)/tests/differential/differential

test-safeguards: $(SAFEGUARD_PROGRAMS) ## check that tests fail when a safeguard is taken out
	@python3 -B tests/exact/safeguards.py $(BUILD)
