#include <gtest/gtest.h>

#include <algorithm>
#include <memory>
#include <numeric>

#include "caffe/filler.hpp"
#include "caffe/plugin.hpp"
#include "caffe/util/benchmark.hpp"
#include "caffe/util/format.hpp"
#include "caffe/util/im2col.hpp"
#include "caffe/util/math_functions.hpp"
#include "caffe/util/rng.hpp"
#include "support/nets.hpp"

namespace caffe::testing {
namespace {

using Floats = std::vector<float>;

TEST(CheckTest, FailuresThrowWithTheirValuesAndPlace) {
  const int two = 2;
  const int* nothing = nullptr;
  EXPECT_ERROR(CHECK(two > 2) << "why", "Check failed: two > 2 why (");
  EXPECT_ERROR(CHECK_EQ(two, 3) << "why", "two == 3 (2 vs. 3) why");
  EXPECT_ERROR(CHECK_NOTNULL(nothing), "nothing is null");
  EXPECT_ERROR(LOG(FATAL) << "why", "helpers_test.cpp:");
}

TEST(CheckTest, SuccessesEvaluateOnceAndSkipTheMessage) {
  int calls = 0;
  CHECK_LT(calls++, 1) << calls++;
  EXPECT_EQ(*CHECK_NOTNULL(&calls), 1);
}

TEST(MathFunctionsTest, MatrixProductsAreRowMajor) {
  const Floats a = {1, 2, 3, 4, 5, 6};
  Floats c = {1, 1, 1, 1};
  caffe_cpu_gemm<float>(CblasNoTrans, CblasTrans, 2, 2, 3, 1., a.data(), a.data(), 2., c.data());
  EXPECT_EQ(c, (Floats{16, 34, 34, 79}));
  caffe_cpu_gemm<float>(CblasTrans, CblasNoTrans, 2, 2, 3, 1., a.data(), a.data(), 0., c.data());
  EXPECT_EQ(c, (Floats{35, 44, 44, 56}));

  const std::vector<double> matrix(a.begin(), a.end());
  std::vector<double> y(3);
  caffe_cpu_gemv(CblasTrans, 2, 3, 2, matrix.data(), matrix.data(), 0, y.data());
  EXPECT_EQ(y, (std::vector<double>{18, 24, 30}));
}

TEST(MathFunctionsTest, VectorFunctions) {
  const Floats x = {-2, 0, 3};
  Floats y(3, NAN);
  caffe_cpu_axpby(3, 2, x.data(), 0, y.data());
  caffe_axpy(3, 1, x.data(), y.data());
  EXPECT_EQ(y, (Floats{-6, 0, 9}));
  EXPECT_EQ(caffe_cpu_dot(3, x.data(), y.data()), 39);
  EXPECT_EQ(caffe_cpu_strided_dot(2, x.data(), 2, y.data(), 1), 12);
  EXPECT_EQ(caffe_cpu_asum(3, y.data()), 15);
  caffe_sub(3, y.data(), x.data(), y.data());
  caffe_powx(3, y.data(), 2, y.data());
  caffe_add_scalar(3, 1, y.data());
  EXPECT_EQ(y, (Floats{17, 1, 37}));
  caffe_cpu_sign(3, x.data(), y.data());
  EXPECT_EQ(y, (Floats{-1, 0, 1}));
}

TEST(MathFunctionsTest, DrawsHaveTheirMeans) {
  constexpr int kDraws = 10000;
  const auto mean = [](const auto& values) {
    return std::accumulate(values.begin(), values.end(), 0.0) / kDraws;
  };
  Caffe::set_random_seed(3);
  Floats reals(kDraws);
  caffe_rng_uniform(kDraws, 2, 4, reals.data());
  EXPECT_NEAR(mean(reals), 3, 0.03);
  caffe_rng_gaussian(kDraws, -1, 2, reals.data());
  EXPECT_NEAR(mean(reals), -1, 0.1);
  EXPECT_NEAR(caffe_cpu_dot(kDraws, reals.data(), reals.data()) / kDraws, 5, 0.35);
  std::vector<unsigned int> bits(kDraws);
  caffe_rng_bernoulli(kDraws, 0.25, bits.data());
  EXPECT_NEAR(mean(bits), 0.25, 0.02);
}

TEST(RngTest, ShufflesFollowTheSeed) {
  const auto shuffled = [](unsigned int seed) {
    std::vector<int> order(20);
    std::iota(order.begin(), order.end(), 0);
    Caffe::set_random_seed(seed);
    shuffle(order.begin(), order.end());
    Caffe::RNG own;
    shuffle(order.begin(), order.end(), static_cast<rng_t*>(own.generator()));
    return order;
  };
  EXPECT_EQ(shuffled(1), shuffled(1));
  EXPECT_NE(shuffled(1), shuffled(2));
}

TEST(FillerClassTest, ANamedClassOverridesTheType) {
  FillerParameter param;
  param.set_value(7);
  param.set_min(1);
  param.set_max(2);
  Blob<float> blob(1, 1, 1, 2);
  std::unique_ptr<Filler<float>>(GetFiller<float>(param))->Fill(&blob);
  EXPECT_EQ(blob.asum_data(), 14);
  UniformFiller<float>(param).Fill(&blob);
  EXPECT_NEAR(blob.asum_data(), 3, 1);
}

TEST(IntegerBlobTest, KeepsEveryBit) {
  const std::vector<int> values = {-1, INT_MAX, 0x7f800001, 1};
  Blob<int> indices(1, 1, 1, 4);
  EXPECT_EQ(indices.cpu_data()[3], 0);
  caffe_copy(4, values.data(), indices.mutable_cpu_data());
  Blob<int> copy;
  copy.CopyFrom(indices, false, true);
  EXPECT_EQ(std::vector(copy.cpu_data(), copy.cpu_data() + 4), values);
}

TEST(Im2colCpuTest, UnfoldsAndFoldsWithPadding) {
  Floats image = {1, 2, 3, 4, 5, 6};
  Floats columns(8, NAN);
  im2col_cpu(image.data(), 1, 2, 3, 1, 2, 0, 1, 1, 2, 1, 1, columns.data());
  EXPECT_EQ(columns, (Floats{0, 2, 0, 5, 1, 3, 4, 6}));
  columns = {1, 2, 3, 4, 5, 6, 7, 8};
  col2im_cpu(columns.data(), 1, 2, 3, 1, 2, 0, 1, 1, 2, 1, 1, image.data());
  EXPECT_EQ(image, (Floats{5, 2, 6, 7, 4, 8}));
}

TEST(TimerTest, ReadingStopsIt) {
  CPUTimer timer;
  EXPECT_EQ(timer.Seconds(), 0);
  timer.Start();
  EXPECT_TRUE(timer.running());
  const float seconds = timer.Seconds();
  EXPECT_FALSE(timer.running());
  EXPECT_EQ(timer.MilliSeconds(), seconds * 1000);
}

TEST(FormatIntTest, PadsWithZeros) { EXPECT_EQ(format_int(42, 8), "00000042"); }

TEST(PluginTest, AMissingFileIsNamed) {
  EXPECT_ERROR(LoadPlugin("absent.so"), "cannot load the plugin absent.so");
}

}  // namespace
}  // namespace caffe::testing
