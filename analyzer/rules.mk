# The `slipstream` command. It needs no CUDA header or library.

ANALYZER_SOURCES := $(filter-out analyzer/main.c,$(call sources,analyzer))

# Static, so that the command runs where only glibc is installed.
ANALYZER_LIBS ?= -Wl,-Bstatic -lsqlite3 -ldw -lelf -lyajl_s -lz -llzma -lbz2 -lzstd -lstdc++ \
                 -Wl,-Bdynamic -lm

$(BUILD)/obj/analyzer.a: $(call objects,$(ANALYZER_SOURCES))

$(BUILD)/bin/slipstream: $(call objects,analyzer/main.c) $(BUILD)/obj/analyzer.a \
                         $(BUILD)/obj/schema.a
	$(call say,LINK)
	$(Q)$(LINK) -Wl,--whole-archive $^ -Wl,--no-whole-archive $(ANALYZER_LIBS) -o $@
