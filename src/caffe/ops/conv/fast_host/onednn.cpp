// Convolutions and inner products through oneDNN. The epilogue is a pass of our own, so that it
// treats NaN and results with gaps as every other algorithm does.
#include "caffe/config.hpp"

#if CAFFE_HAS_ONEDNN
#include <algorithm>
#include <memory>
#include <unordered_map>

#include "caffe/base/error.hpp"
#include "caffe/ops/conv/fast_host/cache.hpp"
#include "caffe/ops/conv/fast_host/fast_host.hpp"
#include "caffe/ops/conv/fast_host/onednn_versions.hpp"
#include "caffe/ops/conv/fast_host/operands.hpp"
#include "caffe/ops/gemm/as_gemm.hpp"

namespace caffe::ops {
namespace {

using DnnlDims = dnnl::memory::dims;
using DnnlLayout = dnnl::memory::desc;
using DnnlTag = dnnl::memory::format_tag;

const dnnl::engine& OneDnnEngine() {
  static const dnnl::engine kEngine(dnnl::engine::kind::cpu, 0);
  return kEngine;
}

/// Scratch memory comes from our pool. oneDNN's own is tied to the thread that made a primitive.
dnnl::primitive_attr OneDnnAttributes() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

Tensor AllocateFor(const Context& ctx, const DnnlLayout& layout) {
  return ctx.Allocate({CeilDiv(static_cast<Index>(layout.get_size()), sizeof(float))},
                      DataType::kFloat);
}

/// A primitive, which knows the layout of each of its arguments.
class OneDnnStep {
 public:
  OneDnnStep() = default;
  explicit OneDnnStep(const dnnl::primitive_desc_base& description)
      : description_(description), primitive_(description.get()) {}

  DnnlLayout layout(int argument) const {
    return description_.query_md(dnnl::query::exec_arg_md, argument);
  }

  void Run(const Context& ctx, std::unordered_map<int, Tensor> tensors) const {
    tensors[DNNL_ARG_SCRATCHPAD] = AllocateFor(ctx, description_.scratchpad_desc());
    std::unordered_map<int, dnnl::memory> arguments;
    for (const auto& [argument, tensor] : tensors) {
      arguments[argument] = dnnl::memory(layout(argument), OneDnnEngine(), FloatsOf(tensor));
    }
    dnnl::stream stream(OneDnnEngine());
    primitive_.execute(stream, arguments);
    stream.wait();
  }

 private:
  dnnl::primitive_desc_base description_;
  dnnl::primitive primitive_;
};

dnnl::primitive_desc DescribeConvolution(const ConvProblem& problem, ConvDirection direction,
                                         const DnnlDims& weight_extents) {
  constexpr DnnlTag kChannelsLast[] = {DnnlTag::nwc, DnnlTag::nhwc, DnnlTag::ndhwc};
  const auto images = [&](const Shape& shape) {
    return DnnlLayout(DnnlDims(shape.begin(), shape.end()), dnnl::memory::data_type::f32,
                      kChannelsLast[problem.axes.size() - 1]);
  };
  DnnlDims strides;
  DnnlDims gaps;
  DnnlDims pads;
  for (const ConvAxis& axis : problem.axes) {
    strides.push_back(axis.stride);
    gaps.push_back(axis.dilation - 1);
    pads.push_back(axis.pad);
  }
  const auto describe = [&](const auto& describer, auto... kind) {
    return describer(kind..., dnnl::algorithm::convolution_direct, images(problem.input_shape()),
                     DnnlLayout(weight_extents, dnnl::memory::data_type::f32, DnnlTag::any),
                     images(problem.output_shape()), strides, gaps, pads, pads);
  };
  const dnnl::engine& engine = OneDnnEngine();
  const dnnl::primitive_attr attributes = OneDnnAttributes();
  auto forward = describe(OneDnnDescriber<dnnl::convolution_forward>(engine, attributes),
                          dnnl::prop_kind::forward_training);
  if (direction == ConvDirection::kForward) return forward;
  if (direction == ConvDirection::kDataGradient) {
    return describe(OneDnnDescriber<dnnl::convolution_backward_data>(engine, attributes, forward));
  }
  return describe(OneDnnDescriber<dnnl::convolution_backward_weights>(engine, attributes, forward));
}

/// A convolution, and the conversion between its weights and row-major ones.
struct OneDnnPlan {
  explicit OneDnnPlan(const ConvCall& call) : problem(call.problem) {
    const Shape shape = problem.weight_shape();
    DnnlDims extents(shape.begin(), shape.end());
    if (problem.groups > 1) {
      extents[0] /= problem.groups;
      extents.insert(extents.begin(), problem.groups);
    }
    convolution = OneDnnStep(DescribeConvolution(problem, call.direction, extents));

    DnnlDims pitches(extents.size(), 1);
    for (size_t i = extents.size() - 1; i > 0; --i) pitches[i - 1] = pitches[i] * extents[i];
    const DnnlLayout plain(extents, dnnl::memory::data_type::f32, pitches);
    const bool unpacks = call.direction == ConvDirection::kWeightGradient;
    packed = convolution.layout(unpacks ? DNNL_ARG_DIFF_WEIGHTS : DNNL_ARG_WEIGHTS);
    conversion = OneDnnStep(dnnl::reorder::primitive_desc(OneDnnEngine(), unpacks ? packed : plain,
                                                          OneDnnEngine(), unpacks ? plain : packed,
                                                          OneDnnAttributes()));
  }

  ConvProblem problem;
  /// A primitive is cut for the threads that there were.
  int threads = omp_get_max_threads();
  OneDnnStep convolution;
  DnnlLayout packed;
  OneDnnStep conversion;
};

using SharedOneDnnPlan = std::shared_ptr<const OneDnnPlan>;

SharedOneDnnPlan OneDnnPlanFor(const ConvCall& call) {
  if (call.cache == nullptr) return std::make_shared<OneDnnPlan>(call);
  std::any& kept = call.cache->preparation(call.direction);
  const auto* plan = std::any_cast<SharedOneDnnPlan>(&kept);
  if (plan != nullptr && (*plan)->problem == call.problem &&
      (*plan)->threads == omp_get_max_threads()) {
    return *plan;
  }
  call.cache->DropPacked(call.direction);  // The plan's address stands for their form.
  return kept.emplace<SharedOneDnnPlan>(std::make_shared<OneDnnPlan>(call));
}

void ConvolveByOneDnn(const Context& ctx, const ConvCall& call, const Tensor& sums) {
  const SharedOneDnnPlan plan = OneDnnPlanFor(call);
  if (call.direction == ConvDirection::kWeightGradient) {
    const Tensor packed = AllocateFor(ctx, plan->packed);
    plan->convolution.Run(ctx, {{DNNL_ARG_SRC, call.first},
                                {DNNL_ARG_DIFF_DST, call.second},
                                {DNNL_ARG_DIFF_WEIGHTS, packed}});
    return plan->conversion.Run(ctx, {{DNNL_ARG_FROM, packed}, {DNNL_ARG_TO, sums}});
  }
  const Tensor weights = ConvCache::Packed(call, plan.get(), [&] {
    Tensor packed = AllocateFor(ctx, plan->packed);
    plan->conversion.Run(ctx, {{DNNL_ARG_FROM, call.second}, {DNNL_ARG_TO, packed}});
    return packed;
  });
  const bool is_forward = call.direction == ConvDirection::kForward;
  plan->convolution.Run(ctx, {{is_forward ? DNNL_ARG_SRC : DNNL_ARG_DIFF_DST, call.first},
                              {DNNL_ARG_WEIGHTS, weights},
                              {is_forward ? DNNL_ARG_DST : DNNL_ARG_DIFF_SRC, sums}});
}

/// The weights are read as they lie.
void MultiplyByOneDnn(const ConvCall& call, const Tensor& sums, bool add) {
  const auto [problem, a, b] = AsGemm(call);
  const auto [m, n, k, transpose_a, transpose_b] = problem;
  dnnl::error::wrap_c_api(dnnl_sgemm(transpose_a ? 'T' : 'N', transpose_b ? 'T' : 'N', m, n, k, 1,
                                     FloatsOf(a), transpose_a ? m : k, FloatsOf(b),
                                     transpose_b ? k : n, add ? 1 : 0, FloatsOf(sums), n),
                          "could not multiply");
}

class OneDnnAlgorithm final : public ConvAlgorithm {
 public:
  std::string_view name() const override { return "onednn"; }

  std::optional<std::string> Refusal(const Context& /*ctx*/, const ConvCall& call) const override {
    const size_t axes = call.problem.axes.size();
    if (IsMatrixProduct(call.problem)) return std::nullopt;
    if (axes < 1 || axes > 3) return "not of one to three axes";
    // Such a step can overflow an offset in generated code, after which oneDNN 3 generates no more.
    for (const ConvAxis& axis : call.problem.axes) {
      if (std::max({axis.stride, axis.pad, axis.dilation}) > axis.input) {
        return "a stride, padding or dilation exceeds the image";
      }
    }
    return std::nullopt;
  }

  void Run(Context& ctx, const ConvCall& call) const override try {
    ctx.Note(name(), call.problem.flops());
    const bool is_product = IsMatrixProduct(call.problem);
    if (is_product && call.direction == ConvDirection::kWeightGradient) {
      return MultiplyByOneDnn(call, call.result, call.epilogue.Accumulates(call.result));
    }
    const PlainSums sums(ctx, call);
    if (is_product) {
      MultiplyByOneDnn(call, sums.tensor(), false);
    } else {
      ConvolveByOneDnn(ctx, call, sums.tensor());
    }
    sums.Finish(ctx);
  } catch (const dnnl::error& error) {
    throw DeviceError("oneDNN failed at the convolution {}: {}. `engine: CAFFE` does without it.",
                      call.problem.ToString(), error.what());
  }
};

}  // namespace

const ConvAlgorithm& OneDnnConvolution() {
  static const OneDnnAlgorithm kAlgorithm;
  return kAlgorithm;
}

}  // namespace caffe::ops
#endif
