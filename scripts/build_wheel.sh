#!/usr/bin/env bash
# Builds dist/doppio_caffe-*.whl, which carries every library that it needs but the C and C++
# runtimes, zlib and Expat.
# PYTHON names the interpreter that it is for (default: python3).
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

scripts/install_packages.sh build wheel
work=build-wheel
"${PYTHON:-python3}" -m venv $work/tools
PATH=$PWD/$work/tools/bin:$PATH
pip install --quiet auditwheel patchelf wheel

# A job has to use its own site's MPI, so that is left to a build from source.
rm -rf $work/{linked,repaired,unpacked}
pip wheel . --no-deps --wheel-dir $work/linked \
  --config-settings build-dir=$work/cmake --config-settings cmake.define.USE_MPI=OFF
auditwheel repair --wheel-dir $work/repaired $work/linked/*.whl

# auditwheel counts on every machine having X11, which Debian's OpenCV links. Servers do not.
wheel unpack --dest $work/unpacked $work/repaired/*.whl
x11=$(ldd $work/unpacked/*/caffe/lib/libcaffe_opencv.so | awk '$1 ~ /^libX11\.so/ { print $3 }')
if [[ -n $x11 ]]; then
  ldd "$x11" | awk -v x11="$x11" 'BEGIN { print x11 } $2 == "=>" && $1 !~ /^libc\.so/ { print $3 }' |
    xargs cp --dereference --target-directory $work/unpacked/*/doppio_caffe.libs
fi
mkdir -p dist
wheel pack --dest-dir dist $work/unpacked/*
