#include "caffe/ops/gemm/warp/trial.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "caffe/core/random.hpp"
#include "caffe/core/transfer.hpp"
#include "caffe/ops/conv/tuning/proof.hpp"
#include "caffe/tuning/store.hpp"

namespace caffe::ops {

bool HasWarpUnit(const Context& ctx, DataType type) {
  return !ctx.on_host() && SizeOf(type) == 2 &&
         HasUnit(ctx.device_info(), tensor_core::MatrixUnit::kMmaSync);
}

Tensor WarpTrial::Random(const Shape& shape, std::optional<DataType> type) {
  const Tensor values = Context::Host(DataType::kFloat).Allocate(shape, DataType::kFloat);
  RandomSequence sequence(RandomKey{++draws_});
  for (float& value : values.host<float>()) value = static_cast<float>(2 * sequence.Uniform() - 1);
  return InFormat(ctx_, values, RowMajor(type.value_or(type_)));
}

Tensor WarpTrial::Blank(const Shape& shape, std::optional<DataType> type) const {
  Tensor blank = ctx_.Allocate(shape, type.value_or(type_));
  Fill(ctx_, blank, std::numeric_limits<double>::quiet_NaN());
  return blank;
}

void WarpTrial::Compare(std::string_view name, const Tensor& found, const Tensor& expected) {
  // Of the largest element: a few roundings to eight bits.
  constexpr float kTolerance = 0x1p-6F;
  const auto fetch = [this](const Tensor& tensor) {
    Tensor values = Context::Host(DataType::kFloat).Allocate(tensor.shape(), DataType::kFloat);
    Transfer(ctx_, tensor, values);
    return values;
  };
  const Tensor ours = fetch(found);
  const Tensor theirs = fetch(expected);
  float largest = 0;
  for (const float value : theirs.host<float>()) largest = std::max(largest, std::abs(value));
  const auto is_close = [&](float a, float b) { return std::abs(a - b) <= kTolerance * largest; };
  if (failure_ || std::ranges::equal(ours.host<float>(), theirs.host<float>(), is_close)) return;
  failure_ = fmt::format("{} is not what the portable kernel gives", name);
}

bool IsProvedOnWarpUnit(const Context& ctx, std::string path, DataType type,
                        std::string_view variant, std::function<void(WarpTrial&)> trial) {
  static const std::string kKernels =
      tuning::ChecksumOfKernels("ops/attention/") + tuning::ChecksumOfKernels("ops/gemm/");
  const auto run = [type, trial = std::move(trial)](Device& device) {
    WarpTrial attempt(device, type);
    trial(attempt);
    return attempt.failure();
  };
  return !UnitProofs::Shared().Failure(
      ctx, UnitClaim{kKernels, std::move(path), fmt::format("{} {}", NameOf(type), variant), run});
}

}  // namespace caffe::ops
