#pragma once

#if __cplusplus >= 201703L
#include <string_view>
#endif

namespace caffe {

/// How a float net computes on a device. A CPU heeds only kBf16, for inference with AMX or AVX-512
/// BF16. Labels, losses, statistics, weights and their gradients are fp32 in every precision.
enum class Precision {
  kFp32,  ///< fp32 accuracy throughout.
  kTf32,  ///< fp32 storage; matrix units may round their operands to 11 significant bits.
  kBf16,  ///< Activations and their gradients are stored as bfloat16.
  kFp16,  ///< Activations and their gradients are stored as half; solvers scale the loss.
};

#if __cplusplus >= 201703L
/// Reads "fp32", "tf32", "bf16" or "fp16", in either case. Throws Error for anything else.
Precision ParsePrecision(std::string_view name);

std::string_view PrecisionName(Precision precision);
#endif

}  // namespace caffe
