#include "caffe/ops/gemm/gemm.hpp"

#include <gtest/gtest.h>

#include <cstdlib>

#include "caffe/config.hpp"
#include "caffe/error.hpp"
#include "support/devices.hpp"
#include "support/tensors.hpp"

namespace caffe::testing {
namespace {

/// A matrix that does not start at the beginning of its memory.
Tensor OffsetMatrix(const Context& ctx, Values values) {
  const Index count = std::ssize(values);
  values.insert(values.begin(), 3, 1e30);
  return MakeTensor(ctx, {count + 3}, RowMajor(ctx.real_type()), values).Slice(3, count);
}

/// Returns the name of the algorithm that ran.
std::string CheckGemm(Context ctx, const ops::GemmProblem& problem, bool add) {
  const auto [m, n, k, transpose_a, transpose_b] = problem;
  const Values a = RandomValues(m * k, 1);
  const Values b = RandomValues(k * n, 2);
  const Values before = RandomValues(m * n, 3);
  Values expected = add ? before : Values(m * n);
  for (Index i = 0; i < m; ++i) {
    for (Index j = 0; j < n; ++j) {
      for (Index d = 0; d < k; ++d) {
        expected[i * n + j] +=
            a[transpose_a ? d * m + i : i * k + d] * b[transpose_b ? j * k + d : d * n + j];
      }
    }
  }
  const Tensor c =
      add ? OffsetMatrix(ctx, before) : PoisonedTensor(ctx, {m, n}, RowMajor(ctx.real_type()));
  std::vector<WorkNote> notes;
  ctx.notes = &notes;
  ops::Gemm(ctx, problem, OffsetMatrix(ctx, a), OffsetMatrix(ctx, b), {c, add});
  EXPECT_TRUE(AllClose(ValuesOf(c), expected, ToleranceFor(ctx.real_type())))
      << "transposes " << transpose_a << transpose_b << ", add " << add;
  return notes.empty() ? "" : notes.back().algorithm;
}

void CheckEveryTranspose(const Context& ctx, Index m, Index n, Index k) {
  for (int flags = 0; flags < 8; ++flags) {
    CheckGemm(ctx, {m, n, k, (flags & 1) != 0, (flags & 2) != 0}, (flags & 4) != 0);
  }
}

TEST(GemmTest, Host) {
  CheckEveryTranspose(Context::Host(DataType::kFloat), 131, 67, 71);
  CheckEveryTranspose(Context::Host(DataType::kDouble), 67, 131, 71);
  CheckEveryTranspose(Context::Host(DataType::kFloat), 3, 5, 0);
}

TEST(GemmTest, Device) {
  REQUIRE_DEVICE();
  CheckEveryTranspose({TestDevice(), DataType::kFloat}, 37, 21, 50);
}

class GemmProviderTest : public ::testing::Test {
 protected:
  static void Choose(const char* name) { setenv("CAFFE_GEMM", name, 1); }
  void TearDown() override { unsetenv("CAFFE_GEMM"); }

  // Their kernels take long to build for CPU devices.
  static void CheckProvider(const char* name) {
    Choose(name);
    if (TestDevice()->info().is_gpu) {
      CheckEveryTranspose({TestDevice(), DataType::kFloat}, 9, 7, 11);
    }
    for (const bool add : {false, true}) {
      EXPECT_EQ(CheckGemm({TestDevice(), DataType::kFloat}, {9, 7, 11, false, true}, add), name);
    }
  }
};

TEST_F(GemmProviderTest, Clblast) {
  REQUIRE_DEVICE();
  if (CAFFE_HAS_CLBLAST == 0) GTEST_SKIP() << "built without CLBlast";
  CheckProvider("clblast");
}

TEST_F(GemmProviderTest, Viennacl) {
  REQUIRE_DEVICE();
  if (CAFFE_HAS_VIENNACL == 0) GTEST_SKIP() << "built without ViennaCL";
  CheckProvider("viennacl");
}

TEST_F(GemmProviderTest, RejectsAnUnknownName) {
  REQUIRE_DEVICE();
  Choose("cublas");
  EXPECT_THROW(CheckGemm({TestDevice(), DataType::kFloat}, {2, 2, 2}, false), Error);
}

}  // namespace
}  // namespace caffe::testing
