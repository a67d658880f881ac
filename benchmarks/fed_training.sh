#!/usr/bin/env bash
# Prints resnet50's step under `caffe train` beside its step under `caffe time`. It is fed random
# resized crops of the pictures in FOLDER, which has a folder for each class, through a cache of 4 GiB.
# Without FOLDER it is fed random crops from an LMDB of raw 3x256x256 images.
#
# usage: fed_training.sh [DEVICE [PRECISION [FOLDER]]]
set -euo pipefail

here=$(dirname "$(realpath "$0")")
flags=(-gpu "${1:-0}" -precision "${2:-bf16}")
folder=${3:+$(realpath "$3")}
PATH=$here/../build/tools:$here/../build/benchmarks:$PATH

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

{
  if [[ -n $folder ]]; then
    ln -s "$folder" pictures
    echo 'layer { name: "input" type: "ImageData" top: "data" top: "label"
      image_data_param { source: "pictures" batch_size: 64 shuffle: true cache_mb: 4096 }
      transform_param { crop_size: 224 mirror: true mean_value: 128 scale: 0.0078
        random_aspect_ratio_param { min_area_ratio: 0.08 aspect_ratio_change: 0.75 } } }'
  else
    data_benchmark -seconds 0.1 images_lmdb >/dev/null
    echo 'layer { name: "input" type: "Data" top: "data" top: "label"
      data_param { source: "images_lmdb" backend: LMDB batch_size: 64 }
      transform_param { crop_size: 224 mirror: true mean_value: 128 scale: 0.0078 } }'
  fi
  grep -v 'type: "Input"' "$here/nets/resnet50.prototxt"
} >net.prototxt
echo 'net: "net.prototxt" base_lr: 0.0001 momentum: 0.9 weight_decay: 0.0001 lr_policy: "fixed"
  display: 100 max_iter: 201 snapshot_after_train: false' >solver.prototxt

caffe time -model "$here/nets/resnet50.prototxt" "${flags[@]}" 2>&1 |
  sed -n 's/.*SGD update: /caffe time:  /p'
caffe train -solver solver.prototxt "${flags[@]}" 2>&1 |
  sed -n 's/.*Iteration 200 (\([0-9.]*\) iter.*/\1/p' |
  awk '{ printf "caffe train: %.3f ms.\n", 1000 / $1 }'
