#include "caffe/config.hpp"

#if CAFFE_HAS_CLBLAST
#include <clblast.h>

#include "caffe/base/error.hpp"
#include "caffe/ops/conv/via_gemm/library_gemm.hpp"

namespace caffe::ops {

void EnqueueClblastGemm(const NativeHandles& handles, const CallAsGemm& gemm,
                        const Destination& c) {
  const GemmProblem& problem = gemm.problem;
  const auto transpose = [](bool is_transposed) {
    return is_transposed ? clblast::Transpose::kYes : clblast::Transpose::kNo;
  };
  const auto buffer = [](const Tensor& tensor) {
    return static_cast<cl_mem>(tensor.memory()->handle());
  };
  auto* queue = static_cast<cl_command_queue>(handles.queue);
  const clblast::StatusCode status = WithRealType(c.tensor.type(), [&]<typename T>(T) {
    return clblast::Gemm<T>(clblast::Layout::kRowMajor, transpose(problem.transpose_a),
                            transpose(problem.transpose_b), problem.m, problem.n, problem.k, 1,
                            buffer(gemm.a), gemm.a.offset(),
                            problem.transpose_a ? problem.m : problem.k, buffer(gemm.b),
                            gemm.b.offset(), problem.transpose_b ? problem.k : problem.n,
                            c.add ? 1 : 0, buffer(c.tensor), c.tensor.offset(), problem.n, &queue);
  });
  if (status != clblast::StatusCode::kSuccess) {
    throw DeviceError("CLBlast's GEMM failed with status {}. Unset CAFFE_GEMM to use Doppio's own.",
                      static_cast<int>(status));
  }
}

}  // namespace caffe::ops
#endif
