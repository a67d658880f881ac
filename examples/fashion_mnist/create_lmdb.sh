#!/usr/bin/env bash
# Converts Fashion-MNIST (Zalando Research, MIT licence) to train_lmdb and test_lmdb in this folder.
# The images come from Debian's package, or else from the authors' server.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"
root=../..

# As the authors publish them.
checksums="8d4fb7e6c68d591d4c3dfef9ec88bf0d  train-images-idx3-ubyte.gz
25c81989df183df01b3e8a0aad5dffbe  train-labels-idx1-ubyte.gz
bef4ecab320f06d8554ea6380940ec79  t10k-images-idx3-ubyte.gz
bb300cfdad3c16e7a12a480ee83cd310  t10k-labels-idx1-ubyte.gz"

download() (
  mkdir -p "$1"
  cd "$1"
  while read -r checksum file; do
    md5sum --check --status <<<"$checksum  $file" 2>/dev/null ||
      curl --fail --location --remote-name "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/$file"
  done <<<"$checksums"
  md5sum --check --quiet <<<"$checksums"
)

# A database gets its name only when it is complete.
convert() {
  local set=$1 database=$2
  [[ -d $database ]] && return
  rm -rf "$database.partial"
  $root/build/tools/convert_mnist_data "$source/$set-images-idx3-ubyte.gz" \
    "$source/$set-labels-idx1-ubyte.gz" "$database.partial"
  mv "$database.partial" "$database"
}

[[ -d train_lmdb && -d test_lmdb ]] && exit
source=/usr/share/datasets/fashion-mnist
[[ -d $source ]] || $root/scripts/install_packages.sh demo || true
if [[ ! -d $source ]]; then
  source=download
  download "$source"
fi
convert train train_lmdb
convert t10k test_lmdb
