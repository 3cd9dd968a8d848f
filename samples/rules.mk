# The samples, the demo and the benchmark. Samples are built as nvcc builds any program: with the
# static runtime and nothing of ours.

# Machine code for Hopper, and PTX that the driver compiles for any other GPU from Turing on.
CUDA_ARCH ?= -gencode arch=compute_90,code=sm_90 -gencode arch=compute_75,code=compute_75
NVCCFLAGS ?= -O2 -g

SAMPLE_HEADERS  := $(wildcard samples/*/*.cuh)
# Open MPI's compiler says where it is. For another MPI, set both on the command line.
MPI_INCLUDE     ?= $(firstword $(shell mpicc --showme:incdirs 2>/dev/null))
MPI_LIBS        ?= $(shell mpicc --showme:link 2>/dev/null | grep -oE -- '-L[^ ]+') -lmpi
SAMPLE_PROGRAMS := $(patsubst %.cu,$(BUILD)/%,$(wildcard samples/*.cu) \
                     $(if $(wildcard $(MPI_INCLUDE)/mpi.h),$(wildcard samples/mpi/*.cu)))
SAMPLE_VARIANTS := $(BUILD)/samples/serial_loop-shared $(BUILD)/samples/serial_loop-per-thread
BENCH_PROGRAMS  := $(patsubst %.cu,$(BUILD)/%,$(wildcard samples/bench/*.cu)) \
                   $(BUILD)/samples/bench/cupti_alone.so

# nvcc's temporary files go to the build folder too.
COMPILE_CUDA = TMPDIR=$(@D) $(NVCC) -std=c++17 $(CUDA_ARCH) $(NVCCFLAGS) \
               -Xcompiler -Wall,-Wextra,-pthread,-ffile-prefix-map=$(CURDIR)=. $< -ldl -o $@

$(BUILD)/samples/%: samples/%.cu $(SAMPLE_HEADERS)
	$(call say,NVCC)
	$(Q)$(COMPILE_CUDA)

$(BUILD)/samples/%-shared: samples/%.cu $(SAMPLE_HEADERS)
	$(call say,NVCC)
	$(Q)$(COMPILE_CUDA) -cudart shared -Xlinker -rpath,$(abspath $(dir $(NVCC))../lib64)

$(BUILD)/samples/%-per-thread: samples/%.cu $(SAMPLE_HEADERS)
	$(call say,NVCC)
	$(Q)$(COMPILE_CUDA) --default-stream per-thread

$(BUILD)/samples/mpi/%: COMPILE_CUDA += -isystem $(MPI_INCLUDE) -DOMPI_SKIP_MPICXX $(MPI_LIBS)
$(BUILD)/samples/bench/crowded: COMPILE_CUDA += -Xcompiler -fopenmp

$(BUILD)/obj/samples/%.o: FOLDER_FLAGS = $(CUDA_INCLUDE)

$(BUILD)/samples/bench/cupti_alone.so: $(BUILD)/obj/samples/bench/cupti_alone.o $(BUILD)/obj/common.a
	$(call say,LINK)
	$(Q)$(LINK) -shared $^ -ldl -o $@

with_nvcc = $(if $(NVCC),$(1))

GPU_TEST_PROGRAMS += $(call with_nvcc,$(SAMPLE_PROGRAMS) $(SAMPLE_VARIANTS) $(BENCH_PROGRAMS))

.PHONY: samples demo bench bench-report bench-export bench-predict

samples: $(call with_nvcc,$(SAMPLE_PROGRAMS)) ## the sample CUDA programs
	$(if $(NVCC),,@echo "The samples need nvcc: install the CUDA toolkit, or set CUDA_HOME.")

demo: all $(call with_nvcc,$(BUILD)/samples/serial_loop) ## a sample, bare and under the shim
	@samples/demo $(BUILD)

bench: all $(call with_nvcc,$(SAMPLE_PROGRAMS) $(BENCH_PROGRAMS)) ## measure; BENCH=SECTION narrows
	@python3 -B -m samples.bench --build $(BUILD) $(BENCH)

bench-report: $(BUILD)/bin/slipstream ## time the report on 1 and 10 million records
	@TEST_BUILD=$(abspath $(BUILD)) python3 -B -m samples.bench.analyzer.report $(RECORDS)

bench-export: $(BUILD)/bin/slipstream ## time the export on 1.4 and 14 million records
	@TEST_BUILD=$(abspath $(BUILD)) python3 -B -m samples.bench.analyzer.export $(RECORDS) \
	    $(if $(BASELINE),--baseline $(BASELINE))

bench-predict: $(BUILD)/bin/slipstream ## time predict on 1.4 and 14 million records
	@TEST_BUILD=$(abspath $(BUILD)) python3 -B -m samples.bench.analyzer.predict $(RECORDS) \
	    $(if $(BASELINE),--baseline $(BASELINE))
