#!/usr/bin/env bash
# Runs kernels in the simulator Oclgrind, which reports data races, accesses out of bounds and
# barriers that only part of a work-group reaches. Fails on any report but one kind from VkFFT, and
# lists the kernels that did not run. Run scripts/build.sh first.
#
#   scripts/check_races.sh [COMMAND...]     (default: `caffe verify` in fp32, and two small runs)
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

command -v oclgrind >/dev/null || scripts/install_packages.sh test
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
export CAFFE_CACHE_DIR=off

# The simulated device has the least that Doppio needs, and enough compute units to split sums for.
simulate() {
  echo "== $* (at $SECONDS s)"
  oclgrind --data-races --max-wgsize "${group_size:-64}" --local-mem-size "${local_bytes:-16384}" \
    --compute-units 8 --inst-counts --max-errors 1000000 --log "$folder/log" "$@" >"$folder/output" ||
    echo "failed: $*" >>"$folder/reports"
  # VkFFT transforms in place, and orders its loads before its stores by local fences alone.
  awk -v RS= '!/data race at global memory.*Kernel: VkFFT_main/' "$folder/log" >>"$folder/reports"
  sed -n "s/^Instructions executed for kernel '\(.*\)':$/\1/p" "$folder/output" >>"$folder/ran"
  grep -vE '^(Instructions executed| +[0-9,]+ - |$)' "$folder/output" || true
}

if (($#)); then
  simulate "$@"
else
  for checks in layers fusion solvers DEFAULT CAFFE LIBDNN INTEL_SPATIAL; do
    simulate build/tools/caffe verify -gpu 0 -precision fp32 -only "$checks"
  done
  # The FFT checks of `caffe verify` would take the simulator longer than all the rest.
  simulate build/benchmarks/conv_benchmark -engine FFT -repeats 1 "n1 c2 k2 g1 5k3s1p1d1 5k3s1p1d1"
  # Matrix units come with larger groups and more local memory.
  group_size=128 local_bytes=65536 simulate build/test/test_all.testbin \
    --gtest_filter='MatrixUnitSmallTest.*' 0
fi

echo "== kernels that did not run"
find src -name '*.cl' -exec cat {} + | tr '\n' ' ' | grep -oP '\bkernel [^;{]*?void\s+\K\w+(?=\()' |
  sort -u | comm -23 - <(sort -u "$folder/ran") | xargs

if [[ -s $folder/reports ]]; then
  cat "$folder/reports"
  exit 1
fi
echo "== no reports (at $SECONDS s)"
