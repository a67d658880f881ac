// Caffe's arithmetic on host arrays of `n` elements, for users' layers. Matrices are row-major.
// In the element-wise functions, the result may be one of the operands.
#pragma once

#include <cblas.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <limits>
#include <type_traits>

#include "caffe/common.hpp"

namespace caffe {

namespace internal {
/// A scalar argument, which converts to the element type of the arrays.
template <typename Dtype>
using Scalar = typename std::common_type<Dtype>::type;
}  // namespace internal

/// c = alpha op(a) op(b) + beta c, where op(a) is m x k and op(b) is k x n.
template <typename Dtype>
void caffe_cpu_gemm(CBLAS_TRANSPOSE trans_a, CBLAS_TRANSPOSE trans_b, int m, int n, int k,
                    internal::Scalar<Dtype> alpha, const Dtype* a, const Dtype* b,
                    internal::Scalar<Dtype> beta, Dtype* c);

/// y = alpha op(a) x + beta y, where a is m x n.
template <typename Dtype>
void caffe_cpu_gemv(CBLAS_TRANSPOSE trans_a, int m, int n, internal::Scalar<Dtype> alpha,
                    const Dtype* a, const Dtype* x, internal::Scalar<Dtype> beta, Dtype* y);

/// y = alpha x + beta y. With beta 0, y is not read.
template <typename Dtype>
void caffe_cpu_axpby(int n, internal::Scalar<Dtype> alpha, const Dtype* x,
                     internal::Scalar<Dtype> beta, Dtype* y);

template <typename Dtype>
Dtype caffe_cpu_strided_dot(int n, const Dtype* x, int x_stride, const Dtype* y, int y_stride);

/// The sum of |x|.
template <typename Dtype>
Dtype caffe_cpu_asum(int n, const Dtype* x);

template <typename Dtype>
Dtype caffe_cpu_dot(int n, const Dtype* x, const Dtype* y) {
  return caffe_cpu_strided_dot(n, x, 1, y, 1);
}

/// y += alpha x.
template <typename Dtype>
void caffe_axpy(int n, internal::Scalar<Dtype> alpha, const Dtype* x, Dtype* y) {
  caffe_cpu_axpby(n, alpha, x, 1, y);
}

/// y = alpha x.
template <typename Dtype>
void caffe_cpu_scale(int n, internal::Scalar<Dtype> alpha, const Dtype* x, Dtype* y) {
  std::transform(x, x + n, y, [alpha](Dtype value) { return alpha * value; });
}

/// x *= alpha. With alpha 0, x is cleared whatever it held.
template <typename Dtype>
void caffe_scal(int n, internal::Scalar<Dtype> alpha, Dtype* x) {
  std::transform(x, x + n, x, [alpha](Dtype value) { return alpha == 0 ? alpha : alpha * value; });
}

template <typename Dtype>
void caffe_copy(int n, const Dtype* x, Dtype* y) {
  if (x != y) std::copy_n(x, n, y);
}

template <typename Dtype>
void caffe_set(int n, internal::Scalar<Dtype> value, Dtype* y) {
  std::fill_n(y, n, value);
}

inline void caffe_memset(size_t bytes, int value, void* y) { std::memset(y, value, bytes); }

template <typename Dtype>
void caffe_add_scalar(int n, internal::Scalar<Dtype> alpha, Dtype* y) {
  std::transform(y, y + n, y, [alpha](Dtype value) { return value + alpha; });
}

/// y = x ^ power.
template <typename Dtype>
void caffe_powx(int n, const Dtype* x, internal::Scalar<Dtype> power, Dtype* y) {
  std::transform(x, x + n, y, [power](Dtype value) { return std::pow(value, power); });
}

/// -1, 0 or 1.
template <typename Dtype>
std::int8_t caffe_sign(Dtype value) {
  return static_cast<std::int8_t>(int{value > 0} - int{value < 0});
}

#define CAFFE_DEFINE_BINARY(name, operation)                   \
  template <typename Dtype>                                    \
  void name(int n, const Dtype* a, const Dtype* b, Dtype* y) { \
    std::transform(a, a + n, b, y, operation<Dtype>());        \
  }
CAFFE_DEFINE_BINARY(caffe_add, std::plus)
CAFFE_DEFINE_BINARY(caffe_sub, std::minus)
CAFFE_DEFINE_BINARY(caffe_mul, std::multiplies)
CAFFE_DEFINE_BINARY(caffe_div, std::divides)
#undef CAFFE_DEFINE_BINARY

#define CAFFE_DEFINE_UNARY(name, function_of_x)                                  \
  template <typename Dtype>                                                      \
  void name(int n, const Dtype* a, Dtype* y) {                                   \
    std::transform(a, a + n, y, [](Dtype x) -> Dtype { return function_of_x; }); \
  }
CAFFE_DEFINE_UNARY(caffe_abs, std::abs(x))
CAFFE_DEFINE_UNARY(caffe_cpu_fabs, std::abs(x))
CAFFE_DEFINE_UNARY(caffe_cpu_sgnbit, std::signbit(x))
CAFFE_DEFINE_UNARY(caffe_cpu_sign, caffe_sign(x))
CAFFE_DEFINE_UNARY(caffe_exp, std::exp(x))
CAFFE_DEFINE_UNARY(caffe_log, std::log(x))
CAFFE_DEFINE_UNARY(caffe_sqr, (x * x))
CAFFE_DEFINE_UNARY(caffe_sqrt, std::sqrt(x))
#undef CAFFE_DEFINE_UNARY

/// The next larger number.
template <typename Dtype>
Dtype caffe_nextafter(Dtype value) {
  return std::nextafter(value, std::numeric_limits<Dtype>::max());
}

/// These draw from the calling thread's generator, which `Caffe::set_random_seed` restarts.
unsigned int caffe_rng_rand();
template <typename Dtype>
void caffe_rng_uniform(int n, internal::Scalar<Dtype> low, internal::Scalar<Dtype> high, Dtype* y);
template <typename Dtype>
void caffe_rng_gaussian(int n, internal::Scalar<Dtype> mean, internal::Scalar<Dtype> deviation,
                        Dtype* y);
/// 1 with the given probability, else 0.
template <typename Dtype>
void caffe_rng_bernoulli(int n, Dtype probability, int* y);
template <typename Dtype>
void caffe_rng_bernoulli(int n, Dtype probability, unsigned int* y) {
  caffe_rng_bernoulli(n, probability, reinterpret_cast<int*>(y));
}

}  // namespace caffe
