# Caffe's make targets, as a front for CMake. Settings go in Makefile.config, which is optional.
-include Makefile.config

BUILD_DIR ?= build
CPU_ONLY ?= 0
USE_OPENCV ?= 1
USE_LMDB ?= 1
USE_LEVELDB ?= 1
USE_HDF5 ?= 1
USE_CLBLAST ?= 1
USE_VIENNACL ?= 0
USE_FFT ?= 1
USE_FFTW ?= 1
USE_MPI ?= 1
PREFIX ?= $(abspath $(BUILD_DIR))/install

switches := CPU_ONLY USE_OPENCV USE_LMDB USE_LEVELDB USE_HDF5 USE_CLBLAST USE_VIENNACL \
            USE_FFT USE_FFTW USE_MPI
settings := $(foreach name,$(switches),-D$(name)=$($(name))) \
            -DCMAKE_BUILD_TYPE=$(if $(filter 1,$(DEBUG)),Debug,Release) \
            -DCMAKE_INSTALL_PREFIX=$(PREFIX) -DCAFFE_TEST_DEVICE=$(TEST_GPUID) \
            $(if $(CUSTOM_CXX),-DCMAKE_CXX_COMPILER=$(CUSTOM_CXX)) $(CMAKE_FLAGS)

.PHONY: all runtest install test pycaffe pytest lint clean configure python_env
# The goals share one build folder, so they take turns. Each still builds in parallel.
.NOTPARALLEL:

all runtest install: configure
	+cmake --build $(BUILD_DIR) --target $@

test: configure
	+cmake --build $(BUILD_DIR) --target test_all

pycaffe: python_env configure
	+cmake --build $(BUILD_DIR) --target pycaffe

pytest: pycaffe
	.venv/bin/python -m pytest

lint:
	scripts/lint.sh

clean:
	$(RM) -r $(BUILD_DIR)

configure:
	cmake -S . -B $(BUILD_DIR) $(settings)

python_env:
	scripts/python_env.sh
