# Benchmarks of the analyzer. They need no GPU.

.PHONY: bench-report

bench-report: $(BUILD)/bin/slipstream ## time the report on 1 and 10 million records
	@TEST_BUILD=$(abspath $(BUILD)) python3 -B -m tests.bench.report $(RECORDS)
