#include "caffe/config.hpp"

#if CAFFE_HAS_VIENNACL
#define VIENNACL_WITH_OPENCL
#include <map>
#include <mutex>
#include <viennacl/linalg/prod.hpp>
#include <viennacl/matrix.hpp>

#include "caffe/base/error.hpp"
#include "caffe/ops/conv/via_gemm/library_gemm.hpp"

namespace caffe::ops {
namespace {

/// ViennaCL's wrapper of a device's queue, which holds the programs that it builds.
/// Never destroyed: the driver may be gone by the time that static destructors run.
viennacl::ocl::context& ViennaclContext(const NativeHandles& handles) {
  static auto& contexts = *new std::map<void*, viennacl::ocl::context>;
  const auto [entry, is_new] = contexts.try_emplace(handles.queue);
  if (is_new) {
    auto* device = static_cast<cl_device_id>(handles.device);
    entry->second.init(static_cast<cl_context>(handles.context));
    entry->second.add_queue(device, static_cast<cl_command_queue>(handles.queue));
  }
  return entry->second;
}

/// A view of `tensor`, or of its transpose: the same elements read by columns.
template <typename T>
viennacl::matrix_base<T> ViennaclView(viennacl::ocl::context& context, const Tensor& tensor,
                                      size_t rows, size_t columns, bool transposed) {
  const size_t offset = tensor.offset();
  return viennacl::matrix_base<T>{static_cast<cl_mem>(tensor.memory()->handle()),
                                  viennacl::context(context),
                                  rows,
                                  transposed ? offset : 0,
                                  1,
                                  rows,
                                  columns,
                                  transposed ? 0 : offset,
                                  1,
                                  columns,
                                  !transposed};
}

}  // namespace

void EnqueueViennaclGemm(const NativeHandles& handles, const CallAsGemm& gemm,
                         const Destination& c) {
  static std::mutex mutex;  // ViennaCL is not thread-safe.
  const std::scoped_lock lock(mutex);
  const GemmProblem& problem = gemm.problem;
  try {
    viennacl::ocl::context& context = ViennaclContext(handles);
    WithRealType(c.tensor.type(), [&]<typename T>(T) {
      const auto a = ViennaclView<T>(context, gemm.a, problem.m, problem.k, problem.transpose_a);
      const auto b = ViennaclView<T>(context, gemm.b, problem.k, problem.n, problem.transpose_b);
      auto result = ViennaclView<T>(context, c.tensor, problem.m, problem.n, false);
      // It reads the result even when it weighs it by 0, and would keep a NaN.
      if (!c.add) viennacl::linalg::matrix_assign(result, T{0});
      viennacl::linalg::prod_impl(a, b, result, T{1}, T{1});
    });
  } catch (const std::exception& error) {
    throw DeviceError("ViennaCL's GEMM failed: {}. Unset CAFFE_GEMM to use Doppio's own.",
                      error.what());
  }
}

}  // namespace caffe::ops
#endif
