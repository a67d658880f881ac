#!/usr/bin/env bash
# Trains the full net, after create_cifar10.sh. Flags such as -gpu 0 go to the caffe command.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
PATH=$PWD/build/tools:$PATH  # Without a build, the installed tools run.

exec caffe train -solver examples/cifar10/cifar10_full_solver.prototxt "$@"
