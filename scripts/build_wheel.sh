#!/usr/bin/env bash
# Builds dist/doppio_caffe-*.whl for glibc 2.28 or later, on Debian 12 with micromamba.
#
#   scripts/build_wheel.sh [PYTHON_VERSION...]
#
# The default is the version of the interpreter that PYTHON names, or of python3. All that is made
# on the way stays in build-wheel/, so each further version only compiles pycaffe.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

export WHEEL_WORK=$PWD/build-wheel
readonly most_bytes=35000000

# build_for PYTHON_VERSION
build_for() {
  local python=$WHEEL_WORK/python-$1 stage=$WHEEL_WORK/stage
  local PATH=$python/bin:$PATH
  [[ -d $python ]] || micromamba create --quiet --yes --channel conda-forge --prefix "$python" \
    "python=$1" pip
  pip install --quiet scikit-build-core pybind11 auditwheel patchelf wheel

  rm -rf "$stage"
  pip wheel . --verbose --no-deps --no-build-isolation --wheel-dir "$stage/linked" \
    --config-settings build-dir="$WHEEL_WORK/cmake" \
    --config-settings cmake.args="-C$PWD/scripts/wheel/settings.cmake"
  LD_LIBRARY_PATH=$WHEEL_WORK/prefix/lib auditwheel repair --plat "manylinux_2_28_$(uname -m)" \
    --only-plat --wheel-dir "$stage/repaired" "$stage"/linked/*.whl

  wheel unpack --dest "$stage/unpacked" "$stage"/repaired/*.whl
  local licenses=("$stage"/unpacked/*/*.dist-info/licenses)
  cp -r "$WHEEL_WORK"/licenses/* "${licenses[0]}"
  install -D --mode 644 --target-directory "${licenses[0]}/pybind11" \
    "$python"/lib/python"$1"/site-packages/pybind11-*.dist-info/licenses/LICENSE
  wheel pack --dest-dir "$stage" "$stage"/unpacked/*

  if (($(stat --format %s "$stage"/*.whl) > most_bytes)); then
    echo "$(echo "$stage"/*.whl) has more than $most_bytes bytes" >&2
    exit 1
  fi
  mv --verbose "$stage"/*.whl dist
}

if ! command -v micromamba >/dev/null; then
  echo "$0 needs micromamba, which brings a compiler for glibc 2.28 and each Python." >&2
  exit 1
fi
scripts/install_packages.sh manylinux
mkdir -p "$WHEEL_WORK" dist
scripts/wheel/libraries.sh "$WHEEL_WORK"
(($#)) || set -- "$("${PYTHON:-python3}" -c 'import sysconfig; print(sysconfig.get_python_version())')"
for version in "$@"; do build_for "$version"; done
