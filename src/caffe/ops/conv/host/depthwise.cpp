// Depthwise convolution on the host: too little reuse for a matrix product, so direct loops.
#include "caffe/ops/conv/host/conv_host.hpp"
#include "caffe/ops/conv/host/windows.hpp"

namespace caffe::ops {
namespace {

/// One filter over one plane. The operands are those of ConvCall.
template <typename T>
void AddDepthwisePlane(const Windows& windows, ConvDirection direction, const T* first,
                       const T* second, T* result) {
  for (const WindowRun& run : windows.bands.front().runs) {
    if (direction == ConvDirection::kForward) {
      const T weight = second[run.tap];
      T* y = result + run.pixel;
      windows.ForEach(run, [=](Index i, Index source) { y[i] += weight * first[source]; });
    } else if (direction == ConvDirection::kDataGradient) {
      const T weight = second[run.tap];
      const T* dy = first + run.pixel;
      windows.ForEach(run, [=](Index i, Index source) { result[source] += weight * dy[i]; });
    } else {
      T sum = 0;
#pragma omp simd reduction(+ : sum)
      for (Index i = 0; i < run.length; ++i) {
        sum += second[run.pixel + i] * first[run.source + i * windows.stride];
      }
      result[run.tap] += sum;
    }
  }
}

template <typename T>
void AddDepthwisePlanes(const ConvCall& call) {
  const ConvProblem& problem = call.problem;
  const Windows windows(problem.axes, problem.output_shape().count(2));
  const Index multiplier = problem.out_channels / problem.groups;
  const T* first = call.first.host<const T>().data();
  const T* second = call.second.host<const T>().data();
  T* result = call.result.host<T>().data();
#pragma omp parallel for
  for (Index group = 0; group < problem.groups; ++group) {
    for (Index plane = 0; plane < problem.batch * multiplier; ++plane) {
      const Index image = plane / multiplier;
      const Index filter = group * multiplier + plane % multiplier;
      const Index x = (image * problem.groups + group) * windows.inputs;
      const Index y = (image * problem.out_channels + filter) * windows.outputs;
      const Index w = filter * windows.taps;
      const bool to_inputs = call.direction == ConvDirection::kDataGradient;
      if (call.direction == ConvDirection::kWeightGradient) {
        AddDepthwisePlane(windows, call.direction, first + x, second + y, result + w);
      } else {
        AddDepthwisePlane(windows, call.direction, first + (to_inputs ? y : x), second + w,
                          result + (to_inputs ? x : y));
      }
    }
  }
}

}  // namespace

void AddDepthwiseConvolution(const ConvCall& call) {
  WithRealType(call.result.type(), [&]<typename T>(T) { AddDepthwisePlanes<T>(call); });
}

}  // namespace caffe::ops
