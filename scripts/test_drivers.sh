#!/usr/bin/env bash
# Runs the tests that most depend on the driver on two more of them, neither of which needs a GPU:
# Intel's CPU runtime, which has real sub-groups, and Mesa's rusticl. A driver that cannot be
# installed is skipped. Run scripts/build.sh first.
#
#   scripts/test_drivers.sh [GTEST_FILTER]
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

filter=${1:-'*SubGroupMappingTest*:*ConvEngineTest.Runs*:DropoutOpTest.Device*'}
intel=${XDG_CACHE_HOME:-$HOME/.cache}/doppio-drivers/intel
rusticl=/etc/OpenCL/vendors/rusticl.icd
export OMP_WAIT_POLICY=passive OPENBLAS_NUM_THREADS=1 CAFFE_CACHE_DIR=off

install_intel() {
  [[ -d $intel/etc/OpenCL/vendors ]] && return
  [[ $(uname -m) == x86_64 ]] && command -v micromamba >/dev/null &&
    micromamba create --yes --quiet --channel conda-forge --prefix "$intel" intel-opencl-rt
}

install_rusticl() {
  scripts/install_packages.sh rusticl && [[ -f $rusticl ]]
}

# The arguments are the variables that select the driver. Naming device 0 fails if it has none.
run_tests() {
  env "$@" build/test/test_all.testbin --gtest_brief=1 --gtest_filter="$filter" 0
}

status=0
echo "== Intel's CPU runtime"
if install_intel; then
  # The runtime needs its own libstdc++ and TBB. The system's, which OpenCV loads, may be older.
  run_tests LD_PRELOAD="$intel/lib/libstdc++.so.6 $intel/lib/libtbb.so.12" \
    OCL_ICD_VENDORS="$intel/etc/OpenCL/vendors" || status=1
else
  echo "skipped: it comes from conda-forge, through micromamba, and for x86-64 only"
fi

echo "== rusticl (at $SECONDS s)"
if install_rusticl; then
  run_tests OCL_ICD_VENDORS="$rusticl" RUSTICL_ENABLE=llvmpipe LP_CL=1 || status=1
else
  echo "skipped: the package mesa-opencl-icd could not be installed, or has no rusticl"
fi
exit "$status"
