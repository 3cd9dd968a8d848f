# A program whose stacks the call-site tests name. Its flags are part of the test, so not CFLAGS.

TEST_PROGRAMS += $(BUILD)/tests/sites/caller

$(BUILD)/tests/sites/caller: $(wildcard tests/sites/*.[ch])
	$(call say,CC)
	$(Q)$(CC) $(LANGUAGE) -O0 -fPIE -c tests/sites/runtime.c -o $(@D)/runtime.o
	$(Q)$(CC) $(LANGUAGE) -O2 -g -fPIE -pie -Wl,--build-id tests/sites/caller.c $(@D)/runtime.o -o $@
