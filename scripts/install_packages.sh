#!/usr/bin/env bash
# Installs the missing ones of the Debian 12 or Ubuntu 24.04 packages for each part named.
#
#   scripts/install_packages.sh [build] [opencl] [test] [lint] [wheel] [manylinux] [demo] [rusticl] [survey]
#
# The default is build and opencl.
set -euo pipefail

build=(g++ cmake make pkg-config protobuf-compiler libprotobuf-dev libprotoc-dev libgoogle-glog-dev
  libgflags-dev libgtest-dev libfmt-dev libboost-dev libopenblas-dev zlib1g-dev liblmdb-dev
  libleveldb-dev libhdf5-dev libopencv-core-dev libopencv-imgproc-dev libopencv-imgcodecs-dev
  ocl-icd-opencl-dev opencl-clhpp-headers libclblast-dev libvkfft-dev libfftw3-dev
  libopenmpi-dev openmpi-bin libpugixml-dev libjpeg-dev libpng-dev libwebp-dev libtiff-dev)

has_opencl_driver() {
  [[ -n ${OCL_ICD_VENDORS:-}${OCL_ICD_FILENAMES:-} ]] || compgen -G '/etc/OpenCL/vendors/*.icd' >/dev/null
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

(($#)) || set -- build opencl
wanted=()
for part in "$@"; do
  case $part in
    build) wanted+=("${build[@]}") ;;
    opencl) has_opencl_driver || wanted+=(pocl-opencl-icd) ;;
    test) wanted+=(python3-dev python3-venv clang oclgrind graphviz curl) ;;
    # One version, because each formats and judges a little differently.
    lint) wanted+=(git clang-format-14 clang-tidy-14 libomp-14-dev shellcheck libviennacl-dev) ;;
    wheel) wanted+=(python3-dev python3-venv) ;;
    survey) wanted+=(clang-15 rocm-device-libs) ;;
    manylinux) wanted+=(cmake ninja-build make nasm pkg-config dpkg-dev protobuf-compiler libvkfft-dev) ;;
    rusticl) wanted+=(mesa-opencl-icd) ;;
    demo) wanted+=(dataset-fashion-mnist) ;;
    *)
      echo "usage: $0 [build] [opencl] [test] [lint] [wheel] [manylinux] [demo] [rusticl] [survey]" >&2
      exit 2
      ;;
  esac
done

if ! command -v apt-get >/dev/null; then
  echo "This system has no apt-get. Going on as if it had the equivalents of: ${wanted[*]}" >&2
  exit 0
fi

missing=()
for package in "${wanted[@]}"; do
  # shellcheck disable=SC2016  # The braces are dpkg-query's.
  status=$(dpkg-query --show --showformat='${db:Status-Status}\n' "$package" 2>/dev/null || true)
  grep -qx installed <<<"$status" || missing+=("$package")
done
((${#missing[@]})) || exit 0

echo "Installing ${missing[*]}"
as_root apt-get update -qq
as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
