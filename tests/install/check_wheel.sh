#!/usr/bin/env bash
# Installs the wheel for python3 from the folder named into a new environment, and checks it: alone,
# and then beside other packages. It needs an OpenCL driver and Debian's dataset-fashion-mnist.
set -euo pipefail
here=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
environment=$(mktemp -d)
trap 'rm -rf "$environment"' EXIT
pip_install() {
  "$environment/bin/pip" install --quiet --disable-pip-version-check --only-binary :all: "$@"
}

python3 -m venv "$environment"
pip_install --no-index --no-deps --find-links "$1" doppio-caffe
pip_install doppio-caffe  # What it requires.
"$here/check_environment.sh" "$environment"

pip_install opencv-python-headless h5py onnxruntime torch
"$environment/bin/python" -P "$here/check_neighbours.py"
