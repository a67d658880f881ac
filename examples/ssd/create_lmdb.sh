#!/usr/bin/env bash
# Makes examples/ssd/train_lmdb and test_lmdb of the pictures that make_shapes.py has drawn.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
PATH=$PWD/build/tools:$PATH  # Without a build, the installed tools run.

for part in train test; do
  rm -rf "examples/ssd/${part}_lmdb"
  convert_annoset -label_type yolo -label_map_file examples/ssd/labelmap.prototxt -encoded \
    examples/ssd/pictures/ "examples/ssd/pictures/$part.txt" "examples/ssd/${part}_lmdb"
done
