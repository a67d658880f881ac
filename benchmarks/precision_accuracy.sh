#!/usr/bin/env bash
# Trains a small residual net on Fashion-MNIST in each precision, and prints its test accuracy.
#
# usage: precision_accuracy.sh [DEVICE [FOLDER]]
# FOLDER holds Fashion-MNIST's four .gz files. The tools come from build/tools, else from the PATH.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
device=${1:-0}
dataset=$(realpath "${2:-/usr/share/datasets/fashion-mnist}")
PATH=$here/../build/tools:$PATH

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
cp "$here"/nets/fashion_resnet*.prototxt .

# Shows a command's log only if it fails.
logged() {
  local log=$1
  shift
  "$@" >"$log" 2>&1 || { cat "$log" >&2 && return 1; }
}

logged convert.log convert_mnist_data "$dataset"/train-{images-idx3,labels-idx1}-ubyte.gz train_lmdb
logged convert.log convert_mnist_data "$dataset"/t10k-{images-idx3,labels-idx1}-ubyte.gz test_lmdb

# The runs go side by side, which builds their kernels in parallel and changes no result.
precisions=(fp32 tf32 bf16 fp16)
runs=()
for precision in "${precisions[@]}"; do
  cp fashion_resnet_solver.prototxt "$precision.prototxt" # Its name is the run's snapshot prefix.
  logged "$precision.log" \
    caffe train -solver "$precision.prototxt" -gpu "$device" -precision "$precision" &
  runs+=($!)
done
status=0
for run in "${runs[@]}"; do
  wait "$run" || status=1
done

sed -n 's/.*\(Using device .*\), in .*/\1/p' fp32.log
for precision in "${precisions[@]}"; do
  echo "$precision accuracy: $(sed -n 's/.*Test net output #0: accuracy = //p' "$precision.log")"
done
exit "$status"
