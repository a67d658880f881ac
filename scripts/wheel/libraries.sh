#!/usr/bin/env bash
# Makes what a wheel is linked from, unless it is there already. scripts/build_wheel.sh runs it.
#
#   scripts/wheel/libraries.sh FOLDER
#
# FOLDER/toolchain  conda-forge's GCC for glibc 2.28
# FOLDER/prefix     libraries, most of them static and from the sources of Debian's packages
# FOLDER/licenses   the licence of each
set -euo pipefail
work=$(realpath "$1")
toolchain=$work/toolchain prefix=$work/prefix licenses=$work/licenses
machine=$(uname -m)
export CC=$toolchain/bin/$machine-conda-linux-gnu-gcc CXX=$toolchain/bin/$machine-conda-linux-gnu-g++
# A GNU-unique symbol would be shared with any other copy of its library in the process.
export CFLAGS="-O2 -DNDEBUG -fPIC -fno-gnu-unique -ffunction-sections -fdata-sections -w"
export CXXFLAGS=$CFLAGS

# keep_licenses NAME FILE...
keep_licenses() {
  install -D --mode 644 --target-directory "$licenses/$1" "${@:2}"
}

# keep_conda_licenses ENVIRONMENT PACKAGE
keep_conda_licenses() {
  local unpacked
  unpacked=$(sed -n 's/.*"extracted_package_dir": "\(.*\)".*/\1/p' "$1/conda-meta/$2"-[0-9]*.json)
  keep_licenses "$2" "$unpacked"/info/licenses/{LICENSE,COPYING}*
}

conda_create() {
  micromamba create --quiet --yes --channel conda-forge --prefix "$@"
}

source_apt() {
  apt-get -qq -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts="$work/apt" \
    -o Dir::State::Lists="$work/apt/lists" -o Dir::Cache="$work/apt" -o APT::Sandbox::User=root "$@"
}

# Unpacks the Debian source package named, with its patches, and enters it.
enter_source() {
  local folder=$work/sources/${1%/*}
  rm -rf "$folder"
  mkdir -p "$folder"
  cd "$folder"
  source_apt source "$1" >/dev/null
  cd ./*/
}

# from_source PACKAGE CMAKE_SETTING...
from_source() {
  enter_source "$1"
  keep_licenses "${1%/*}" {LICENSE,COPYING,PATENTS,README.ij[g]}*
  # A tool that found glog's symbols hidden in libcaffe.so would link a second glog.
  sed -i '/^set (CMAKE_CXX_VISIBILITY_PRESET hidden)$/d' CMakeLists.txt
  mkdir ../build
  cd ../build
  cmake -S "$OLDPWD" -G Ninja --log-level=ERROR -Wno-dev --no-warn-unused-cli \
    -DCMAKE_BUILD_TYPE=None -DCMAKE_INSTALL_PREFIX="$prefix" -DCMAKE_INSTALL_LIBDIR:STRING=lib \
    -DCMAKE_FIND_ROOT_PATH="$prefix" -DCMAKE_FIND_ROOT_PATH_MODE_{INCLUDE,LIBRARY,PACKAGE}=ONLY \
    -DCMAKE_PREFIX_PATH=/ -DCMAKE_{EXE,SHARED}_LINKER_FLAGS="-L$prefix/lib" \
    -DBUILD_SHARED_LIBS=OFF -DBUILD_TESTING=OFF "${@:2}"
  cmake --build . --target install
}

make_toolchain() {
  local platform=linux-${machine/x86_64/64}
  conda_create "$toolchain" "gxx_impl_$platform=12" "sysroot_$platform=2.28" \
    'openblas=0.3.*=*openmp*' zlib libboost-devel opencl-headers clhpp
  for package in openblas zlib libboost-headers opencl-headers clhpp; do
    keep_conda_licenses "$toolchain" $package
  done
  mkdir -p "$prefix"/{include,lib/pkgconfig}
  cp --dereference "$toolchain"/lib/lib{z,openblas}.a "$prefix/lib"
  cp "$toolchain"/include/{zlib,zconf,cblas,openblas_config}.h "$prefix/include"
  sed "s|$toolchain|$prefix|" "$toolchain/lib/pkgconfig/openblas.pc" >"$prefix/lib/pkgconfig/openblas.pc"
}

# GCC's runtimes: C++'s without GNU-unique symbols, and no search path into the toolchain.
make_runtime() {
  local archive
  sed -i 's/%{!static:-rpath [^}]*}//' "$("$CXX" -print-file-name=specs)"
  archive=$("$CXX" -print-file-name=libstdc++.a)
  nm "$archive" 2>/dev/null | awk '$2 == "u" { print $3 }' >"$work/unique_symbols"
  "${CC%gcc}objcopy" --weaken-symbols "$work/unique_symbols" "$archive" "$prefix/lib/libstdc++.a"
  # OpenMP's archive cannot go into a shared library. LLVM's runtime, which the environment offers
  # under this one's name, would end a process that has another copy of it.
  cp "$toolchain/lib/libgomp.so.1.0.0" "$prefix/lib/libgomp.so.1"
  ln -sf libgomp.so.1 "$prefix/lib/libgomp.so"
  keep_licenses gcc-runtime "$toolchain"/share/licenses/gcc/* /usr/share/common-licenses/GPL-3
}

# Relocated to the root, it looks for drivers where the system's own loader does.
make_opencl() {
  conda_create "$work/loader" --relocate-prefix / ocl-icd
  keep_conda_licenses "$work/loader" ocl-icd
  cp --no-dereference "$work"/loader/lib/libOpenCL.so* "$prefix/lib"
  cp /usr/include/vkFFT.h "$prefix/include"
  keep_licenses vkfft /usr/share/doc/libvkfft-dev/copyright
}

make_source_index() {
  mkdir -p "$work/apt/lists/partial"
  # shellcheck disable=SC2016  # The fields are apt's.
  apt-get indextargets --no-release-info --format 'deb-src $(REPO_URI) $(RELEASE) main' |
    grep -E '/debian(-security)?/ bookworm(-security)? ' | sort -u -k 3,3 >"$work/apt/debian.list"
  source_apt update
}

make_fmt() { from_source fmtlib -DFMT_{DOC,TEST}=OFF; }
make_gflags() { from_source gflags -DREGISTER_INSTALL_PREFIX=OFF; }
make_glog() { from_source google-glog -DWITH_{GTEST,UNWIND}=OFF; }
make_pugixml() { from_source pugixml; }
# Debian's patches make the static library a twin of the shared one.
make_snappy() {
  from_source snappy -DSNAPPY_BUILD_{TESTS,BENCHMARKS}=OFF -DBUILD_SHARED_LIBS=ON
  rm "$prefix"/lib/libsnappy.so*
}
make_leveldb() {
  CXXFLAGS+=" -I$prefix/include" from_source leveldb -DLEVELDB_BUILD_{TESTS,BENCHMARKS}=OFF \
    -DHAVE_SNAPPY=ON
}
make_jpeg() { from_source libjpeg-turbo -DENABLE_SHARED=OFF -DWITH_TURBOJPEG=OFF -DREQUIRE_SIMD=ON; }
make_png() { from_source libpng1.6 -DPNG_{SHARED,EXECUTABLES,TESTS}=OFF; }
make_webp() {
  from_source libwebp \
    -DWEBP_BUILD_{ANIM_UTILS,CWEBP,DWEBP,GIF2WEBP,IMG2WEBP,VWEBP,WEBPINFO,LIBWEBPMUX,WEBPMUX,EXTRAS}=OFF
}
# JBIG's library is under the GPL.
make_tiff() {
  from_source tiff/bookworm -Dtiff-{tools,tests,contrib,docs}=OFF \
    -D{jbig,lerc,lzma,zstd,webp,libdeflate,cxx}=OFF -DCMath_LIBRARY="$("$CC" -print-file-name=libm.so)"
}
make_protobuf() {
  from_source protobuf -Dprotobuf_BUILD_{TESTS,PROTOC_BINARIES}=OFF -Dprotobuf_WITH_ZLIB=OFF
  rm -r "$prefix/lib/cmake/protobuf" # Without it, CMake takes the system's protoc of this version.
}
make_hdf5() {
  from_source hdf5 -DHDF5_BUILD_{CPP_LIB,EXAMPLES,HL_LIB,TOOLS,UTILS}=OFF \
    -DHDF5_ENABLE_Z_LIB_SUPPORT=ON -DHDF5_ENABLE_EMBEDDED_LIBINFO=OFF
}
make_lmdb() {
  enter_source lmdb
  cd libraries/liblmdb
  keep_licenses lmdb LICENSE COPYRIGHT
  make CC="$CC" OPT="$CFLAGS" liblmdb.a
  cp liblmdb.a "$prefix/lib"
  cp lmdb.h "$prefix/include"
}

shopt -s nullglob
mkdir -p "$work/made"
for part in toolchain runtime opencl source_index fmt gflags glog pugixml snappy leveldb lmdb jpeg png \
  webp tiff hdf5 protobuf; do
  [[ -e $work/made/$part ]] && continue
  echo "== $part"
  "make_$part"
  touch "$work/made/$part"
done
