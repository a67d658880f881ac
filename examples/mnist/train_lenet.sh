#!/usr/bin/env bash
# Trains LeNet, after create_mnist.sh. Flags such as -gpu 0 go to the caffe command.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
PATH=$PWD/build/tools:$PATH  # Without a build, the installed tools run.

exec caffe train -solver examples/mnist/lenet_solver.prototxt "$@"
