// The forward pass of attention on the fast host.
#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "caffe/core/parallel.hpp"
#include "caffe/ops/attention/attention_fast.hpp"
#include "caffe/ops/conv/via_gemm/vector_gemm.hpp"

namespace caffe::ops::fast_host {
namespace {

/// One thread's work on blocks of consecutive queries of one head.
class AttendingThread {
 public:
  AttendingThread(const Context& ctx, const AttentionCall& call, const Tensor& y, Index most_rows)
      : call_(call),
        y_(y),
        gemm_(ctx),
        pitch_(RoundUp(call.keys(), kernels_.panel)),
        scratch_(ctx.Allocate({most_rows, pitch_ + call.width()}, DataType::kFloat)),
        scores_{scratch_.host<float>().data(), pitch_},
        scaled_{scores_[most_rows], call.width()} {}

  /// `head` counts through the batch.
  void Attend(Index head, IndexRange queries) {
    entry_ = head / call_.heads();
    head_ = head % call_.heads();
    const Index rows = queries.size();
    const Index keys = call_.is_causal ? std::min(queries.last, call_.keys()) : call_.keys();
    const auto q = RowsOfHead<const float>(call_.q).From(queries.first);
    const auto scale = static_cast<float>(call_.scale);
    for (Index row = 0; row < rows; ++row) {
      std::transform(q[row], q[row] + call_.width(), scaled_[row],
                     [scale](float value) { return value * scale; });
      if (call_.mask) CopyMask(queries.first + row, keys, scores_[row]);
    }
    gemm_.Multiply({rows, keys, call_.width(), false, true}, {scaled_.data, scaled_.pitch},
                   RowsOfHead<const float>(call_.k), scores_, static_cast<bool>(call_.mask));
    const auto normalizers = RowsOfHead<float>(call_.normalizers).From(queries.first);
    for (Index row = 0; row < rows; ++row) {
      const Index seen = call_.is_causal ? std::min(queries.first + row + 1, keys) : keys;
      const auto [shift, factor] = kernels_.softmax_row(scores_[row], seen, scores_[row]);
      const bool sees_none = std::isinf(factor);
      std::fill(scores_[row] + (sees_none ? 0 : seen), scores_[row] + keys, 0.0F);
      normalizers[row][0] = shift;
      normalizers[row][1] = sees_none ? 0 : factor;
    }
    gemm_.Multiply({rows, call_.value_width(), keys}, {scores_.data, pitch_},
                   RowsOfHead<const float>(call_.v), RowsOfHead<float>(y_).From(queries.first),
                   false);
  }

 private:
  template <typename Element>
  simd::Rows<Element> RowsOfHead(const Tensor& tensor) const {
    const Shape& shape = tensor.shape();
    const Index start = (entry_ * shape[1] * shape[2] + head_) * shape[3];
    return {tensor.host<Element>().data() + start, shape.count(2)};
  }

  void CopyMask(Index query, Index keys, float* scores) const {
    const float* const mask =
        mask_ + entry_ * mask_steps_[0] + head_ * mask_steps_[1] + query * mask_steps_[2];
    mask_steps_[3] == 0 ? std::fill_n(scores, keys, *mask) : std::copy_n(mask, keys, scores);
  }

  const simd::Kernels& kernels_ = simd::ActiveKernels();
  const AttentionCall& call_;
  const Tensor& y_;
  const float* mask_ = call_.mask.host<const float>().data();
  Index mask_steps_[4] = {call_.mask_step(0), call_.mask_step(1), call_.mask_step(2),
                          call_.mask_step(3)};
  VectorGemm gemm_;
  Index pitch_;
  Tensor scratch_;
  simd::Rows<float> scores_;
  /// The block's queries, times the scale.
  simd::Rows<float> scaled_;
  Index entry_ = 0;
  Index head_ = 0;
};

}  // namespace

void Attend(const Context& ctx, const AttentionCall& call, const Tensor& y) {
  // Each block copies all the keys and values, so it is as large as the cache allows.
  constexpr Index kScoresInABlock = Index{1} << 16;
  constexpr Index kProductsInACycle = 4;
  const Index most_rows = std::clamp<Index>(kScoresInABlock / call.keys(), 48, 240);
  const IndexRange all{0, call.batch() * call.heads() * call.queries()};
  const Index threads = ThreadsFor(all.size() * call.keys() * call.width() / kProductsInACycle);
  std::vector<AttendingThread> workers;
  workers.reserve(threads);
  for (Index i = 0; i < threads; ++i) workers.emplace_back(ctx, call, y, most_rows);
  ForEachPart(threads, [&](Index thread) {
    const IndexRange share = all.Part(thread, threads);
    for (Index at = share.first; at < share.last;) {
      const Index first = at % call.queries();
      const Index left = std::min(call.queries() - first, share.last - at);
      const Index rows = CeilDiv(left, CeilDiv(left, most_rows));
      workers[thread].Attend(at / call.queries(), {first, first + rows});
      at += rows;
    }
  });
}

}  // namespace caffe::ops::fast_host
