#include "caffe/util/math_functions.hpp"

#include "caffe/base/error.hpp"
#include "caffe/core/random.hpp"

namespace caffe {
namespace {

/// The one of two BLAS routines that takes Dtype.
template <typename Dtype, typename ForFloat, typename ForDouble>
auto BlasRoutine(ForFloat for_float, ForDouble for_double) {
  if constexpr (std::is_same_v<Dtype, float>) {
    return for_float;
  } else {
    return for_double;
  }
}

/// Fills y with `draw(sequence)`, from a stream of its own.
template <typename Element, typename Draw>
void FillWithDraws(int n, Element* y, const Draw& draw) {
  RandomSequence sequence(DrawRandomKey());
  std::generate_n(y, n, [&] { return static_cast<Element>(draw(sequence)); });
}

}  // namespace

template <typename Dtype>
void caffe_cpu_gemm(CBLAS_TRANSPOSE trans_a, CBLAS_TRANSPOSE trans_b, int m, int n, int k,
                    internal::Scalar<Dtype> alpha, const Dtype* a, const Dtype* b,
                    internal::Scalar<Dtype> beta, Dtype* c) {
  // BLAS refuses a pitch of 0, even in an empty matrix.
  const int a_pitch = std::max(1, trans_a == CblasNoTrans ? k : m);
  const int b_pitch = std::max(1, trans_b == CblasNoTrans ? n : k);
  BlasRoutine<Dtype>(cblas_sgemm, cblas_dgemm)(CblasRowMajor, trans_a, trans_b, m, n, k, alpha, a,
                                               a_pitch, b, b_pitch, beta, c, std::max(1, n));
}

template <typename Dtype>
void caffe_cpu_gemv(CBLAS_TRANSPOSE trans_a, int m, int n, internal::Scalar<Dtype> alpha,
                    const Dtype* a, const Dtype* x, internal::Scalar<Dtype> beta, Dtype* y) {
  BlasRoutine<Dtype>(cblas_sgemv, cblas_dgemv)(CblasRowMajor, trans_a, m, n, alpha, a,
                                               std::max(1, n), x, 1, beta, y, 1);
}

template <typename Dtype>
void caffe_cpu_axpby(int n, internal::Scalar<Dtype> alpha, const Dtype* x,
                     internal::Scalar<Dtype> beta, Dtype* y) {
  if (beta == 0) return caffe_cpu_scale(n, alpha, x, y);
  std::transform(x, x + n, y, y, [=](Dtype p, Dtype q) { return alpha * p + beta * q; });
}

template <typename Dtype>
Dtype caffe_cpu_strided_dot(int n, const Dtype* x, int x_stride, const Dtype* y, int y_stride) {
  return BlasRoutine<Dtype>(cblas_sdot, cblas_ddot)(n, x, x_stride, y, y_stride);
}

template <typename Dtype>
Dtype caffe_cpu_asum(int n, const Dtype* x) {
  return BlasRoutine<Dtype>(cblas_sasum, cblas_dasum)(n, x, 1);
}

unsigned int caffe_rng_rand() { return DrawRandomKey().Word(0); }

template <typename Dtype>
void caffe_rng_uniform(int n, internal::Scalar<Dtype> low, internal::Scalar<Dtype> high, Dtype* y) {
  if (low > high) throw ConfigError("caffe_rng_uniform: {} exceeds the upper bound {}", low, high);
  FillWithDraws(
      n, y, [=](RandomSequence& random) { return low + (double{high} - low) * random.Uniform(); });
}

template <typename Dtype>
void caffe_rng_gaussian(int n, internal::Scalar<Dtype> mean, internal::Scalar<Dtype> deviation,
                        Dtype* y) {
  if (deviation < 0) {
    throw ConfigError("caffe_rng_gaussian: the deviation {} is negative", deviation);
  }
  FillWithDraws(n, y, [=](RandomSequence& random) { return mean + deviation * random.Gaussian(); });
}

template <typename Dtype>
void caffe_rng_bernoulli(int n, Dtype probability, int* y) {
  if (probability < 0 || probability > 1) {
    throw ConfigError("caffe_rng_bernoulli: the probability {} is not in [0, 1]", probability);
  }
  FillWithDraws(n, y, [=](RandomSequence& random) { return random.Uniform() < probability; });
}

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define CAFFE_INSTANTIATE_MATH(T)                                                               \
  template void caffe_cpu_gemm<T>(CBLAS_TRANSPOSE, CBLAS_TRANSPOSE, int, int, int, T, const T*, \
                                  const T*, T, T*);                                             \
  template void caffe_cpu_gemv<T>(CBLAS_TRANSPOSE, int, int, T, const T*, const T*, T, T*);     \
  template void caffe_cpu_axpby<T>(int, T, const T*, T, T*);                                    \
  template T caffe_cpu_strided_dot<T>(int, const T*, int, const T*, int);                       \
  template T caffe_cpu_asum<T>(int, const T*);                                                  \
  template void caffe_rng_uniform<T>(int, T, T, T*);                                            \
  template void caffe_rng_gaussian<T>(int, T, T, T*);                                           \
  template void caffe_rng_bernoulli<T>(int, T, int*)
// NOLINTEND(bugprone-macro-parentheses)
CAFFE_INSTANTIATE_MATH(float);
CAFFE_INSTANTIATE_MATH(double);

}  // namespace caffe
