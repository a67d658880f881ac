#!/usr/bin/env bash
# Installs what is missing, builds everything, and runs every suite of tests.
#
#   scripts/test.sh [--full] [DEVICE]
#
# Every conformance case runs on the CPU. On the OpenCL device (default: 0), where compiling kernels
# takes most of the time, only a sample of each family does unless --full is given.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

device=0
one_case_in=8
for argument in "$@"; do
  if [[ $argument == --full ]]; then
    one_case_in=1
  elif [[ $argument =~ ^[0-9]+$ ]]; then
    device=$argument
  else
    echo "usage: $0 [--full] [DEVICE]" >&2
    exit 2
  fi
done

step() {
  echo "== $1 (at $SECONDS s)"
}

# One process for each core, since a driver compiles kernels on one thread.
run_cpp_tests() {
  local shards shard pids=() status=0
  shards=$(nproc)
  for ((shard = 0; shard < shards; ++shard)); do
    GTEST_TOTAL_SHARDS=$shards GTEST_SHARD_INDEX=$shard \
      build/test/test_all.testbin --gtest_brief=1 "$device" &
    pids+=($!)
  done
  for pid in "${pids[@]}"; do wait "$pid" || status=1; done
  return "$status"
}

conformance() {
  .venv/bin/python tests/conformance/check.py --jobs "$(nproc)" "$@"
}

# The CPU and the device side by side, since each runs one small process at a time.
run_robustness_tests() {
  local check=(.venv/bin/python tests/robustness/check.py --tools build/tools) status=0
  "${check[@]}" &
  "${check[@]}" --device "$device" --memory 0 || status=1
  wait $! || status=1
  return "$status"
}

step "packages"
scripts/install_packages.sh build opencl test
scripts/install_packages.sh survey || echo "Without Debian 12's compiler for AMD, its test is skipped."
scripts/python_env.sh

step "build"
scripts/build.sh

# Test processes run side by side, so their idle threads must not spin.
export OMP_WAIT_POLICY=passive OPENBLAS_NUM_THREADS=1

# PoCL keeps a cache of its own. To fill ours it would generate code for every kernel of a program,
# launched or not.
export CAFFE_CACHE_DIR=${CAFFE_CACHE_DIR:-off}

step "C++ tests"
run_cpp_tests

step "Python tests"
# A file stays in one process, which so makes its shared fixtures once.
.venv/bin/python -m pytest --quiet --numprocesses "$(nproc)" --dist loadfile

step "conformance on the CPU"
conformance

step "conformance on device $device, one case in $one_case_in"
conformance --device "$device" --sample "$one_case_in"

step "conformance of whole nets on device $device, with only their outputs kept"
conformance --device "$device" --sample "$one_case_in" --outputs-only --only nets/models nets/in_place

step "random nets on the CPU and on device $device"
.venv/bin/python tests/random_nets/check.py --seeds 0:40
.venv/bin/python tests/random_nets/check.py --seeds 2:3 --device "$device"

step "robustness on the CPU and on device $device"
run_robustness_tests

step "other drivers"
scripts/test_drivers.sh

step "an outside project"
scripts/test_install.sh cmake

step "all tests passed"
