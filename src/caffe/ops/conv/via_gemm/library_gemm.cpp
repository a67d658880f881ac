#include "caffe/ops/conv/via_gemm/library_gemm.hpp"

#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>

#include "caffe/base/error.hpp"
#include "caffe/config.hpp"
#include "caffe/ops/conv/split_sum.hpp"

namespace caffe::ops {
namespace {

struct GemmLibrary {
  std::string_view name;
  void (*enqueue)(const NativeHandles&, const CallAsGemm&, const Destination&);
};

/// Nothing means our own kernels.
std::optional<GemmLibrary> ChosenGemmLibrary() {
  const char* setting = std::getenv("CAFFE_GEMM");
  const std::string_view name = setting != nullptr ? setting : "";
  if (name.empty() || name == "doppio") return std::nullopt;
#if CAFFE_HAS_CLBLAST
  if (name == "clblast") return GemmLibrary{"clblast", EnqueueClblastGemm};
#endif
#if CAFFE_HAS_VIENNACL
  if (name == "viennacl") return GemmLibrary{"viennacl", EnqueueViennaclGemm};
#endif
  throw ConfigError(
      "CAFFE_GEMM is \"{}\", which this build does not have. Choose doppio, clblast (built with "
      "USE_CLBLAST) or viennacl (built with USE_VIENNACL).",
      name);
}

class LibraryGemmAlgorithm final : public ConvAlgorithm {
 public:
  std::string_view name() const override { return "library_gemm"; }

  std::optional<std::string> Refusal(const Context& /*ctx*/, const ConvCall& call) const override {
    if (!IsMatrixProduct(call.problem)) return "not a GEMM";
    if (!ChosenGemmLibrary()) return "CAFFE_GEMM names no library";
    if (call.first.type() != RealTypeOf(call.first.type())) return "16-bit operands";
    return std::nullopt;
  }

  void Run(Context& ctx, const ConvCall& call) const override {
    const GemmLibrary library = ChosenGemmLibrary().value_or(GemmLibrary{});
    const Epilogue& epilogue = call.epilogue;
    const bool adds = epilogue.Accumulates(call.result);
    const bool needs_pass = epilogue.scale || epilogue.shift ||
                            !epilogue.activation.is_identity() || (epilogue.residual && !adds);
    const Destination sums =
        needs_pass ? Destination{ctx.AllocateLike(call.result)} : Destination{call.result, adds};
    ctx.device()->RunExternal(library.name, ctx.scope, [&](const NativeHandles& handles) {
      library.enqueue(handles, AsGemm(call), sums);
    });
    if (needs_pass) FinishSplitSum(ctx, sums.tensor, call.result_channels(), epilogue, call.result);
    ctx.Note(library.name, call.problem.flops());
  }
};

}  // namespace

const ConvAlgorithm& LibraryGemm() {
  static const LibraryGemmAlgorithm kAlgorithm;
  return kAlgorithm;
}

}  // namespace caffe::ops
