#!/usr/bin/env bash
# Builds Doppio, trains LeNet on Fashion-MNIST, and prints its accuracy on the test images.
#
#   scripts/demo.sh          on OpenCL device 0
#   scripts/demo.sh --cpu    in CPU mode
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

case $* in
  "") parts=(build opencl) device=(-gpu 0) ;;
  --cpu) parts=(build) device=() ;;
  *)
    echo "usage: $0 [--cpu]" >&2
    exit 2
    ;;
esac

scripts/install_packages.sh "${parts[@]}"
scripts/build.sh caffe_command convert_mnist_data
examples/fashion_mnist/create_lmdb.sh

log=examples/fashion_mnist/train.log
SECONDS=0
build/tools/caffe train -solver examples/fashion_mnist/lenet_solver.prototxt "${device[@]}" 2>&1 |
  tee "$log"
awk -v seconds="$SECONDS" '/Test net output .* accuracy = / { accuracy = $NF }
  END { printf "\nTest accuracy: %.2f%%, after %d s of training\n", 100 * accuracy, seconds }' "$log"
