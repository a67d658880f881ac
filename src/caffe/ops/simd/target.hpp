// What a file needs in order to compile the kernels for one instruction set.
//
// All headers come before CAFFE_BEGIN_TARGET. An inline function of theirs that was compiled with
// wider instructions could be the copy that the linker keeps for everyone.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "caffe/ops/recurrent/cell.hpp"
#include "caffe/ops/simd/kernels.hpp"

#define CAFFE_PRAGMA(text) _Pragma(#text)

/// Functions defined between these two may use the processor's `features`.
#ifdef __clang__
#define CAFFE_BEGIN_TARGET(features) \
  CAFFE_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define CAFFE_END_TARGET CAFFE_PRAGMA(clang attribute pop)
#else
#define CAFFE_BEGIN_TARGET(features) \
  CAFFE_PRAGMA(GCC push_options) CAFFE_PRAGMA(GCC target features)
#define CAFFE_END_TARGET CAFFE_PRAGMA(GCC pop_options)
#endif

/// For a loop over an array that has to stay in registers.
#define CAFFE_UNROLLED CAFFE_PRAGMA(GCC unroll 24)
