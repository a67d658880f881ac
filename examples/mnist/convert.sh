#!/usr/bin/env bash
# Makes the databases PREFIXtrain_lmdb and PREFIXtest_lmdb, where they are missing, from the four
# gzipped files of MNIST or of a data set in its format.
#
#   examples/mnist/convert.sh FOLDER PREFIX
set -euo pipefail
folder=$1 prefix=$2
checkout=$(dirname "${BASH_SOURCE[0]}")/../..
PATH=$checkout/build/tools:$PATH  # Without a build, the installed tools run.

convert() {
  [[ -d $2 ]] ||
    convert_mnist_data "$folder/$1-images-idx3-ubyte.gz" "$folder/$1-labels-idx1-ubyte.gz" "$2"
}

convert train "${prefix}train_lmdb"
convert t10k "${prefix}test_lmdb"
