#include <algorithm>
#include <limits>
#include <vector>

#include "caffe/core/parallel.hpp"
#include "caffe/ops/attention/attention_fast.hpp"
#include "caffe/ops/blas/blas.hpp"
#include "caffe/ops/map/host_evaluator.hpp"

namespace caffe::ops::host {
namespace {

constexpr Index kQueriesInABlock = 64;

/// Some consecutive queries of one head, with their scores for all the keys.
template <typename T>
class QueryBlock {
 public:
  QueryBlock(const Context& ctx, const AttentionCall& call)
      : call_(call),
        keys_(call.keys()),
        evaluate_(HostEvaluator<T>(ctx)),
        weights_(kQueriesInABlock * keys_) {}

  /// `head` counts through the batch.
  void MoveTo(Index head, Index block) {
    entry_ = head / call_.heads();
    head_ = head % call_.heads();
    first_ = block * kQueriesInABlock;
    rows_ = std::min(kQueriesInABlock, call_.queries() - first_);
  }

  void Forward(const Tensor& y) {
    Score();
    for (Index row = 0; row < rows_; ++row) Normalizers(row)[0] = ShiftOf(&weights_[row * keys_]);
    Exponentiate();
    BlasGemm<T>({rows_, call_.value_width(), keys_}, {weights_.data(), keys_},
                Rows<const T>(call_.v), Rows<T>(y, first_), false);
    for (Index row = 0; row < rows_; ++row) {
      const T sum = SumOf(&weights_[row * keys_]);
      const T factor = Normalizers(row)[1] = sum == 0 ? 0 : 1 / sum;
      T* const result = Rows<T>(y, first_ + row).data;
      for (Index i = 0; i < call_.value_width(); ++i) result[i] *= factor;
    }
  }

  /// Adds to the gradients of the keys and the values, unless this is the head's first block.
  void Backward(const AttentionGradients& gradients) {
    Score();
    Exponentiate();
    slopes_.resize(weights_.size());
    const PitchedMatrix<const T> dy = Rows<const T>(gradients.dy, first_);
    BlasGemm<T>({rows_, keys_, call_.value_width(), false, true}, dy, Rows<const T>(call_.v),
                {slopes_.data(), keys_}, false);
    for (Index row = 0; row < rows_; ++row) FinishSlopes(row, gradients);
    const PitchedMatrix<const T> slopes{slopes_.data(), keys_};
    BlasGemm<T>({keys_, call_.value_width(), rows_, true}, {weights_.data(), keys_}, dy,
                Rows<T>(gradients.dv), first_ > 0);
    BlasGemm<T>({keys_, call_.width(), rows_, true}, slopes, Rows<const T>(call_.q, first_),
                Rows<T>(gradients.dk), first_ > 0);
    BlasGemm<T>({rows_, call_.width(), keys_}, slopes, Rows<const T>(call_.k),
                Rows<T>(gradients.dq, first_), false);
  }

 private:
  static constexpr T kUnseen = -std::numeric_limits<T>::infinity();

  /// This head's part of a tensor, from position `first` on.
  template <typename Element>
  PitchedMatrix<Element> Rows(const Tensor& tensor, Index first = 0) const {
    const Shape& shape = tensor.shape();
    const Index start = ((entry_ * shape[1] + first) * shape[2] + head_) * shape[3];
    return {tensor.host<Element>().data() + start, shape.count(2)};
  }

  T* Normalizers(Index row) const { return Rows<T>(call_.normalizers, first_ + row).data; }

  void Score() {
    BlasGemm<T>({rows_, keys_, call_.width(), false, true}, Rows<const T>(call_.q, first_),
                Rows<const T>(call_.k), {weights_.data(), keys_}, false);
    const auto scale = static_cast<T>(call_.scale);
    for (Index row = 0; row < rows_; ++row) {
      T* const scores = &weights_[row * keys_];
      for (Index key = 0; key < keys_; ++key) scores[key] *= scale;
      if (call_.mask) AddMask(first_ + row, scores);
      const Index seen = call_.is_causal ? std::min(first_ + row + 1, keys_) : keys_;
      std::fill(scores + seen, scores + keys_, kUnseen);
    }
  }

  void AddMask(Index query, T* scores) const {
    const T* const mask = call_.mask.host<const T>().data() + entry_ * call_.mask_step(0) +
                          head_ * call_.mask_step(1) + query * call_.mask_step(2);
    const Index step = call_.mask_step(3);
    for (Index key = 0; key < keys_; ++key) scores[key] += mask[key * step];
  }

  T ShiftOf(const T* scores) const {
    T largest = kUnseen;
#pragma omp simd reduction(max : largest)
    for (Index key = 0; key < keys_; ++key) largest = largest < scores[key] ? scores[key] : largest;
    return largest == kUnseen ? 0 : largest;
  }

  T SumOf(const T* weights) const {
    T sum = 0;
#pragma omp simd reduction(+ : sum)
    for (Index key = 0; key < keys_; ++key) sum += weights[key];
    return sum;
  }

  void Exponentiate() {
    for (Index row = 0; row < rows_; ++row) {
      T* const scores = &weights_[row * keys_];
      const T shift = Normalizers(row)[0];
      for (Index key = 0; key < keys_; ++key) scores[key] -= shift;
    }
    evaluate_({Primitive::kExp, rows_ * keys_, {weights_.data()}, weights_.data()});
  }

  /// Normalises a row's weights, and turns their gradients into those of the products q k'.
  void FinishSlopes(Index row, const AttentionGradients& gradients) {
    T* const weights = &weights_[row * keys_];
    T* const slopes = &slopes_[row * keys_];
    const T factor = Normalizers(row)[1];
    const T delta = *Rows<const T>(gradients.deltas, first_ + row).data;
    for (Index key = 0; key < keys_; ++key) {
      weights[key] *= factor;
      slopes[key] = weights[key] * (slopes[key] - delta);
    }
    if (gradients.dscores) {
      const Index query = (entry_ * call_.heads() + head_) * call_.queries() + first_ + row;
      std::copy_n(slopes, keys_, &gradients.dscores.host<T>()[query * keys_]);
    }
    const auto scale = static_cast<T>(call_.scale);
    for (Index key = 0; key < keys_; ++key) slopes[key] *= scale;
  }

  const AttentionCall& call_;
  Index keys_;
  Evaluator<T> evaluate_;
  std::vector<T> weights_;
  std::vector<T> slopes_;
  Index entry_ = 0;
  Index head_ = 0;
  Index first_ = 0;
  Index rows_ = 0;
};

/// Calls `work(block)` for each block. With `whole_heads`, one thread takes all those of a head.
template <typename Work>
void ForEachQueryBlock(const Context& ctx, const AttentionCall& call, bool whole_heads,
                       const Work& work) {
  constexpr Index kProductsInACycle = 8;
  const Index blocks = CeilDiv(call.queries(), kQueriesInABlock);
  const Index unit = whole_heads ? blocks : 1;
  const Index cycles =
      unit * CeilDiv(call.queries(), blocks) * call.keys() * call.width() / kProductsInACycle;
  const SerialBlas serial;
  WithRealType(call.q.type(), [&]<typename T>(T) {
    ForEachRange(call.batch() * call.heads() * blocks / unit, cycles, [&](IndexRange range) {
      QueryBlock<T> block(ctx, call);
      for (Index i = range.first * unit; i < range.last * unit; ++i) {
        block.MoveTo(i / blocks, i % blocks);
        work(block);
      }
    });
  });
}

}  // namespace

void Attend(const Context& ctx, const AttentionCall& call, const Tensor& y) {
  if (ctx.fast_host) return fast_host::Attend(ctx, call, y);
  ForEachQueryBlock(ctx, call, false, [&](auto& block) { block.Forward(y); });
}

void AttendGradient(const Context& ctx, const AttentionCall& call,
                    const AttentionGradients& gradients) {
  ForEachQueryBlock(ctx, call, true, [&](auto& block) { block.Backward(gradients); });
}

}  // namespace caffe::ops::host
