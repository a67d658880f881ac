#!/usr/bin/env bash
# Installs what is missing, builds everything, and runs every suite of tests.
#
#   scripts/test.sh [--full] [DEVICE]
#
# Every conformance case runs on the CPU. On the OpenCL device (default: 0), where compiling kernels
# takes most of the time, only a sample of each family does, and PoCL 3.1 does not optimise the
# kernels of a few layers' tests. --full lifts both limits.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

device=0
one_case_in=8
# PoCL's optimiser takes most of the time of these tests: up to half a minute for one program.
slow_to_optimise=$(printf '%s/LayerTest.Device/*:' Attention GridSample BN BatchNorm GroupNorm Centred)
slow_to_optimise+='WarpUnitTest.GradientsOfValues*'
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

# Runs the commands, each given as one word, side by side. Fails if any of them does.
side_by_side() {
  local command pid pids=() status=0
  for command in "$@"; do
    eval "$command" &
    pids+=($!)
  done
  for pid in "${pids[@]}"; do wait "$pid" || status=1; done
  return "$status"
}

# run_cpp_shard NUMBER COUNT
run_cpp_shard() {
  local -x GTEST_SHARD_INDEX=$1 GTEST_TOTAL_SHARDS=$2
  local tests=(build/test/test_all.testbin --gtest_brief=1 "$device") flags='' status=0
  # PoCL 5 aborts on kernels that are not optimised.
  if ((one_case_in > 1)) && [[ $(build/tools/caffe device_query -gpu "$device") == *" 3.1+debian"* ]]; then
    flags=-cl-opt-disable
  fi
  "${tests[@]}" --gtest_filter="-$slow_to_optimise" || status=1
  POCL_EXTRA_BUILD_FLAGS=$flags "${tests[@]}" --gtest_filter="$slow_to_optimise" || status=1
  return "$status"
}

# One process for each core, since a driver compiles kernels on one thread.
run_cpp_tests() {
  local shard shards=()
  for ((shard = 0; shard < $(nproc); ++shard)); do shards+=("run_cpp_shard $shard $(nproc)"); done
  side_by_side "${shards[@]}"
}

conformance() {
  .venv/bin/python tests/conformance/check.py --jobs "$(nproc)" "$@"
}

random_nets() {
  .venv/bin/python tests/random_nets/check.py "$@"
}

robustness() {
  .venv/bin/python tests/robustness/check.py --tools build/tools "$@"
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

# Each of these runs one process at a time.
step "random nets on the CPU and on device $device, and other drivers"
side_by_side "random_nets --seeds 0:40" "random_nets --seeds 2:3 --device $device" scripts/test_drivers.sh

step "robustness on the CPU and on device $device"
side_by_side robustness "robustness --device $device --memory 0"

step "an outside project"
scripts/test_install.sh cmake

step "all tests passed"
