// An inner product of one sample takes as long as its weights take to come from memory. After a
// rectifier most inputs are zero, and the weights of those need not be read.
#include <algorithm>
#include <cmath>
#include <vector>

#include "caffe/core/transpose.hpp"
#include "caffe/ops/conv/fast_host/cache.hpp"
#include "caffe/ops/conv/fast_host/fast_host.hpp"
#include "caffe/ops/conv/fast_host/operands.hpp"
#include "caffe/ops/conv/via_gemm/as_gemm.hpp"

namespace caffe::ops {
namespace {

/// A row of weights for each input, and then for each input 1 if it may be skipped, else 0: zero
/// times an infinite weight is not zero.
Tensor WeightsByInput(const Context& ctx, const ConvCall& call) {
  const Index inputs = call.problem.in_channels;
  const Index outputs = call.problem.out_channels;
  Tensor packed = ctx.Allocate({inputs * (outputs + 1)}, DataType::kFloat);
  float* const rows = FloatsOf(packed);
  ForEachRange(inputs, outputs, [&](IndexRange range) {
    TransposeMatrix(outputs, range.size(), FloatsOf(call.second) + range.first, inputs,
                    rows + range.first * outputs, outputs);
    for (Index i = range.first; i < range.last; ++i) {
      const bool is_finite = std::all_of(rows + i * outputs, rows + (i + 1) * outputs,
                                         [](float weight) { return std::isfinite(weight); });
      rows[inputs * outputs + i] = is_finite ? 1 : 0;
    }
  });
  return packed;
}

class HostSparseProductAlgorithm final : public ConvAlgorithm {
 public:
  std::string_view name() const override { return "host_sparse"; }

  std::optional<std::string> Refusal(const Context& /*ctx*/, const ConvCall& call) const override {
    if (call.direction != ConvDirection::kForward || call.problem.batch != 1 ||
        !IsMatrixProduct(call.problem)) {
      return "not an inner product of one sample";
    }
    return std::nullopt;
  }

  bool MayBePreferred(const Context& /*ctx*/, const ConvCall& call) const override {
    constexpr Index kShortestRowWorthSkipping = 256;
    return call.problem.batch == 1 && IsMatrixProduct(call.problem) &&
           ConvCache::KeepsWeights(call) && call.problem.out_channels >= kShortestRowWorthSkipping;
  }

  void Run(Context& ctx, const ConvCall& call) const override {
    const Index inputs = call.problem.in_channels;
    const Index outputs = call.problem.out_channels;
    const Tensor packed = ConvCache::Packed(call, this, [&] { return WeightsByInput(ctx, call); });
    const float* const weights = FloatsOf(packed);
    const float* const x = FloatsOf(call.first);
    std::vector<float> factors;
    std::vector<const float*> rows;
    for (Index i = 0; i < inputs; ++i) {
      if (x[i] == 0 && weights[inputs * outputs + i] != 0) continue;
      factors.push_back(x[i]);
      rows.push_back(weights + i * outputs);
    }

    const Index threads = ThreadsFor(std::ssize(rows) * outputs);
    const Tensor parts = ctx.Allocate({threads, outputs}, DataType::kFloat);
    ForEachPart(threads, [&](Index part) {
      const IndexRange share = IndexRange{0, std::ssize(rows)}.Part(part, threads);
      simd::ActiveKernels().sum_scaled_rows(std::span(factors).subspan(share.first, share.size()),
                                            rows.data() + share.first, outputs,
                                            FloatsOf(parts) + part * outputs);
    });
    const PlainSums sums(ctx, call);
    AddParts(parts, sums.data());
    sums.Finish();
    ctx.Note(name(), call.problem.flops());
  }
};

}  // namespace

const ConvAlgorithm& HostSparseProduct() {
  static const HostSparseProductAlgorithm kAlgorithm;
  return kAlgorithm;
}

}  // namespace caffe::ops
