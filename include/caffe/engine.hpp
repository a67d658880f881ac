#pragma once

#if __cplusplus >= 201703L
#include <string_view>
#endif

namespace caffe {

/// A family of algorithms for convolution. One that cannot take a problem says so once in the log,
/// and leaves the problem to kDefault.
enum class Engine {
  kDefault,  ///< The fastest algorithm of any family.
  kCaffe,    ///< im2col and a matrix product.
  kLibDnn,   ///< The portable implicit GEMM.
  kSpatial,  ///< Kernels that share data within sub-groups.
  kFft,      ///< Products in the frequency domain.
};

#if __cplusplus >= 201703L
/// Reads a name of the prototxt's `engine:` field, in either case; CUDNN gives kDefault. Throws
/// Error for anything else.
Engine ParseEngine(std::string_view name);

std::string_view EngineName(Engine engine);
#endif

}  // namespace caffe
