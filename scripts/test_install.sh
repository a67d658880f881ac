#!/usr/bin/env bash
# Tests the named ways of installing and building Doppio (default: all). Each but `cmake` is a full
# build of its own.
#
#   scripts/test_install.sh [cmake] [wheel] [git] [clang] [conda]
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# check_outside_project BUILD_FOLDER [CMAKE_SETTING...]
check_outside_project() {
  rm -rf "$work/prefix" "$work/outside"
  cmake --install "$1" --prefix "$work/prefix" >/dev/null
  "$work/prefix/bin/caffe" -version
  PKG_CONFIG_PATH=$work/prefix/lib/pkgconfig cmake -S tests/install/outside_project -B "$work/outside" --log-level=WARNING \
    -DCaffe_ROOT="$work/prefix" "${@:2}"
  cmake --build "$work/outside" --parallel "$(nproc)"
  TMPDIR=$work ctest --test-dir "$work/outside" --output-on-failure
  "$work/prefix/bin/caffe" time -phase TEST -iterations 1 -plugin "$work/outside/libfork.so" \
    -model tests/install/outside_project/fork/net.prototxt
}

# check_toolchain BUILD_FOLDER CMAKE_SETTING...
check_toolchain() {
  cmake -S . -B "$1" --log-level=WARNING -DCMAKE_UNITY_BUILD=ON "${@:2}"
  cmake --build "$1" --parallel "$(nproc)"
  # Kernels do not depend on the toolchain, so the tests that need a device are left to skip.
  OCL_ICD_VENDORS=$work "$1/test/test_all.testbin" --gtest_brief=1
  check_outside_project "$@"
}

test_cmake() {
  scripts/install_packages.sh build
  scripts/build.sh
  check_outside_project build
}

test_wheel() {
  rm -f dist/doppio_caffe-*.whl
  scripts/build_wheel.sh
  scripts/install_packages.sh opencl wheel demo
  tests/install/check_wheel.sh dist
}

test_git() {
  scripts/install_packages.sh build opencl wheel demo
  python3 -m venv "$work/venv"
  "$work/venv/bin/pip" install --quiet "git+file://$PWD"
  tests/install/check_environment.sh "$work/venv"
}

test_clang() {
  scripts/install_packages.sh build test lint
  check_toolchain build-clang -DCMAKE_CXX_COMPILER=clang++-14 -DBUILD_python=OFF
}

# The newest compiler, CMake and libraries that conda-forge has. It has no VkFFT.
test_conda() {
  local prefix=$PWD/build-conda/environment
  [[ -d $prefix ]] || micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge \
    c-compiler cxx-compiler cmake make pkg-config libprotobuf glog gflags gtest fmt libboost-devel \
    openblas zlib pugixml lmdb leveldb hdf5 libjpeg-turbo libpng libwebp libtiff \
    'libopencv>=5' ocl-icd clhpp opencl-headers
  PATH=$prefix/bin:$PATH CC=gcc CXX=g++ check_toolchain build-conda/cmake \
    -DCMAKE_PREFIX_PATH="$prefix" -DBUILD_python=OFF -DUSE_FFT=OFF -DUSE_CLBLAST=OFF -DUSE_MPI=OFF
}

(($#)) || set -- cmake wheel git clang conda
for way in "$@"; do
  echo "== install: $way"
  "test_$way"
done
