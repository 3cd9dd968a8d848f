# The generator of random programs, for the simulated driver and for a GPU alike.

DIFFERENTIAL := $(BUILD)/tests/differential/differential

$(DIFFERENTIAL): $(call objects,$(wildcard tests/differential/*.c) tests/support/gpu.c \
                                tests/support/pattern.c)
	$(call say,LINK)
	$(Q)$(LINK) $^ -ldl -o $@

TEST_PROGRAMS     += $(DIFFERENTIAL)
GPU_TEST_PROGRAMS += $(DIFFERENTIAL)
TSAN_PROGRAMS     += tests/differential/differential
