// What a file includes before it compiles kernels.inc for one instruction set.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <type_traits>

#include "caffe/ops/int8/host/kernels.hpp"
#include "caffe/ops/simd/target.hpp"
