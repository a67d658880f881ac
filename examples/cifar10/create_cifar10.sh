#!/usr/bin/env bash
# Makes the two databases and the mean image in this folder, after data/cifar10/get_cifar10.sh.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
PATH=$PWD/build/tools:$PATH  # Without a build, the installed tools run.

example=examples/cifar10
rm -rf $example/cifar10_{train,test}_lmdb
convert_cifar_data data/cifar10 $example lmdb
compute_image_mean $example/cifar10_train_lmdb $example/mean.binaryproto
