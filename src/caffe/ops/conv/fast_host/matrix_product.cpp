// An inner product in training uses each weight too few times to pay for a packed copy of them all.
#include "caffe/ops/conv/fast_host/cache.hpp"
#include "caffe/ops/conv/fast_host/fast_host.hpp"
#include "caffe/ops/conv/fast_host/operands.hpp"
#include "caffe/ops/conv/via_gemm/as_gemm.hpp"
#include "caffe/ops/conv/via_gemm/vector_gemm.hpp"

namespace caffe::ops {
namespace {

class HostMatrixProductAlgorithm final : public ConvAlgorithm {
 public:
  std::string_view name() const override { return "host_matrix"; }

  std::optional<std::string> Refusal(const Context& /*ctx*/, const ConvCall& call) const override {
    if (!IsMatrixProduct(call.problem)) return "not an inner product";
    return std::nullopt;
  }

  bool MayBePreferred(const Context& /*ctx*/, const ConvCall& call) const override {
    return call.direction == ConvDirection::kWeightGradient || !ConvCache::KeepsWeights(call);
  }

  void Run(Context& ctx, const ConvCall& call) const override {
    ctx.Note(name(), call.problem.flops());
    const auto [problem, a, b] = AsGemm(call);
    if (call.direction == ConvDirection::kWeightGradient) {
      return ParallelVectorGemm(ctx, problem, FloatsOf(a), FloatsOf(b), FloatsOf(call.result),
                                call.epilogue.Accumulates(call.result));
    }
    const PlainSums sums(ctx, call);
    ParallelVectorGemm(ctx, problem, FloatsOf(a), FloatsOf(b), sums.data(), false);
    sums.Finish();
  }
};

}  // namespace

const ConvAlgorithm& HostMatrixProduct() {
  static const HostMatrixProductAlgorithm kAlgorithm;
  return kAlgorithm;
}

}  // namespace caffe::ops
