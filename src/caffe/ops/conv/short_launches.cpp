#include "caffe/ops/conv/short_launches.hpp"

#include <algorithm>

#include "caffe/tuning/gpu_family.hpp"

namespace caffe::ops {
namespace {

/// The part of a dense tensor that has `shape`, from sample `first` on.
Tensor SamplesOfTensor(const Tensor& tensor, Index first, const Shape& shape) {
  if (!tensor) return tensor;
  return {tensor.memory(), tensor.offset() + first * shape.count(1), shape, tensor.format()};
}

void RunDenseParts(const ConvCall& call, const Tensor& result, Index samples,
                   const std::function<void(const ConvCall& part)>& run) {
  const Index batch = call.problem.batch;
  const Index even_share = CeilDiv(batch, CeilDiv(batch, samples));
  ConvProblem part = call.problem;
  Epilogue epilogue = call.epilogue;
  epilogue.moments = nullptr;
  for (Index first = 0; first < batch; first += even_share) {
    part.batch = std::min(even_share, batch - first);
    const bool reads_x = call.direction != ConvDirection::kDataGradient;
    const Shape other = reads_x ? part.output_shape() : part.input_shape();
    const Tensor source =
        SamplesOfTensor(call.first, first, reads_x ? part.input_shape() : part.output_shape());
    if (call.direction == ConvDirection::kWeightGradient) {
      run({part, call.direction, source, SamplesOfTensor(call.second, first, other), result,
           epilogue});
      epilogue.residual = result;
    } else {
      epilogue.residual = SamplesOfTensor(call.epilogue.residual, first, other);
      run({part, call.direction, source, call.second, SamplesOfTensor(result, first, other),
           epilogue});
    }
  }
}

}  // namespace

Index SamplesOfAShortLaunch(const DeviceInfo& device, const ConvProblem& problem) {
  // Half a second at 500 MHz, and a quarter of the peak rate.
  constexpr double kFlopsForALane = 2 * 0.5 * 500e6 / 4;
  const tuning::GpuFamily& family = tuning::FamilyOf(device);
  const double most =
      kFlopsForALane * static_cast<double>(tuning::CoresOf(device) * family.core_products);
  if (family.is_measured || problem.flops() <= most) return problem.batch;
  const double samples = static_cast<double>(problem.batch) * most / problem.flops();
  return std::max<Index>(static_cast<Index>(samples), 1);
}

void RunByPartsOfBatch(Context& ctx, const ConvCall& call, Index samples,
                       const std::function<void(const ConvCall& part)>& run) {
  if (call.result.is_dense()) return RunDenseParts(call, call.result, samples, run);
  const Tensor dense = ctx.AllocateLike(call.result);
  RunDenseParts(call, dense, samples, run);
  ApplyEpilogue(ctx, {}, dense, call.result);
}

}  // namespace caffe::ops
