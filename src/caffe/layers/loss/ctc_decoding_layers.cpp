#include <algorithm>
#include <array>
#include <numeric>
#include <utility>
#include <vector>

#include "caffe/core/transfer.hpp"
#include "caffe/layers/gradientless_layer.hpp"
#include "caffe/layers/loss/ctc_shapes.hpp"
#include "caffe/ops/copy/view.hpp"
#include "caffe/ops/loss/labels.hpp"
#include "caffe/ops/reduce/reduce.hpp"

namespace caffe {
namespace {

using Spelling = std::vector<Index>;

/// The fewest insertions, deletions and replacements that make one of the other.
Index EditsBetween(const Spelling& a, const Spelling& b) {
  std::vector<Index> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const Index label : a) {
    Index diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const Index replaced = diagonal + (label == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

/// Reads each sample's best class at every step, and drops repeats and blanks. The device finds the
/// classes, and the host does the rest.
class GreedyReadingLayer : public GradientlessLayer {
 protected:
  struct Rule {
    int time_axis;  ///< 0 or 1. The other is the samples'.
    int blank;
    bool merges_repeats;
  };

  GreedyReadingLayer(LayerBase& owner, Arity bottoms, const Rule& rule)
      : GradientlessLayer(owner, {.bottoms = bottoms}), rule_(rule) {}

  void CheckShapes(Blobs bottom) {
    scores_ = SequenceScoresOf(bottom[0].shape(),
                               rule_.time_axis == 0 ? "steps x samples" : "samples x steps");
    blank_ = BlankClassOf(rule_.blank, scores_[2]);
    if (bottom.size() > 1) LabelSequencesOf(bottom[1].shape(), samples());
  }

  Index steps() const { return scores_[rule_.time_axis]; }
  Index samples() const { return scores_[1 - rule_.time_axis]; }

  std::vector<Spelling> Read(Context& ctx, const Variable& scores) const {
    const std::vector<Index> best = BestClasses(ctx, scores);
    std::vector<Spelling> readings(samples());
    for (Index sample = 0; sample < samples(); ++sample) {
      Index last = blank_;
      for (Index t = 0; t < steps(); ++t) {
        const Index label =
            best[rule_.time_axis == 0 ? t * samples() + sample : sample * steps() + t];
        const bool repeats = std::exchange(last, label) == label && rule_.merges_repeats;
        if (label != blank_ && !repeats) readings[sample].push_back(label);
      }
    }
    return readings;
  }

  /// The means over samples of 1 - edits / the longer one's length, and of having no edit.
  std::array<double, 2> Compare(Context& ctx, Blobs bottom) const {
    const std::vector<Spelling> readings = Read(ctx, bottom[0]);
    const std::vector<Spelling> truths = TrueSpellings(bottom[1]);
    std::array<double, 2> means{};
    const auto count = static_cast<double>(samples());
    for (Index sample = 0; sample < samples(); ++sample) {
      const auto edits = static_cast<double>(EditsBetween(readings[sample], truths[sample]));
      const size_t longer = std::max({readings[sample].size(), truths[sample].size(), size_t{1}});
      means[0] += 1 - edits / static_cast<double>(longer);
      means[1] += edits == 0 ? 1 : 0;
    }
    for (double& mean : means) mean /= std::max(count, 1.0);
    return means;
  }

  static void Give(std::span<const double> values, Variable& top) {
    WithRealType(top.type(), [&]<typename T>(T) {
      std::ranges::transform(values, top.data().WriteHost().host<T>().begin(),
                             [](double value) { return static_cast<T>(value); });
    });
  }

 private:
  /// Of equal scores the first wins, where SelectLargest would take the last.
  std::vector<Index> BestClasses(Context& ctx, const Variable& scores) const {
    const Tensor reversed = ctx.Allocate(scores_, ctx.real_type());
    ops::CopyReversed(ctx, std::array{2}, scores.data().Read(ctx).Reshaped(scores_), reversed);
    const Tensor found = ctx.Allocate(scores_.Axes(0, 2), ctx.real_type());
    ops::SelectLargest(ctx, {ops::Lines::Rows(scores_, 2)}, reversed, found);
    const Tensor on_host = Context::Host(found.type()).AllocateLike(found);
    Transfer(ctx, found, on_host);
    std::vector<Index> best;
    WithRealType(found.type(), [&]<typename T>(T) {
      for (const T position : on_host.host<T>())
        best.push_back(scores_[2] - 1 - static_cast<Index>(position));
    });
    return best;
  }

  std::vector<Spelling> TrueSpellings(const Variable& given) const {
    const ops::Labels labels{given.data().ReadHost(), scores_[2], kNoLabel};
    const Fault fault = labels.OutOfRange(Context::Host(given.type()));
    std::vector<Spelling> truths(samples());
    WithRealType(given.type(), [&]<typename T>(T) {
      for (Index sample = 0; sample < samples(); ++sample) {
        for (const T value : labels.values.Slice(sample, 1).host<const T>()) {
          const Index label = labels.CheckedClassOf(value, fault);
          if (label != ops::Labels::kNone && label != blank_) truths[sample].push_back(label);
        }
      }
    });
    return truths;
  }

  Rule rule_;
  Shape scores_;
  Index blank_ = 0;
};

/// From scores of T x N x classes, the readings: N x T x 1 x 1, padded with -1. With labels as a
/// second bottom, the two means of Compare instead.
class CtcGreedyDecoderLayer final : public GreedyReadingLayer {
 public:
  explicit CtcGreedyDecoderLayer(LayerBase& owner)
      : GreedyReadingLayer(owner, {1, 2},
                           {0, owner.layer_param().ctc_decoder_param().blank_index(),
                            owner.layer_param().ctc_decoder_param().ctc_merge_repeated()}) {}

  void Reshape(Blobs bottom, Blobs top) override {
    CheckShapes(bottom);
    top[0].Reshape(bottom.size() > 1 ? Shape{1, 2, 1, 1} : Shape{samples(), steps(), 1, 1});
  }

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    if (bottom.size() > 1) return Give(Compare(ctx, bottom), top[0]);
    std::vector<double> rows;
    for (const Spelling& reading : Read(ctx, bottom[0])) {
      rows.insert(rows.end(), reading.begin(), reading.end());
      rows.insert(rows.end(), steps() - reading.size(), kNoLabel);
    }
    Give(rows, top[0]);
  }
};

/// From scores of N x T x classes and labels, the share of the samples that are read wholly right.
class LabelsequenceAccuracyLayer final : public GreedyReadingLayer {
 public:
  explicit LabelsequenceAccuracyLayer(LayerBase& owner)
      : GreedyReadingLayer(
            owner, Arity::Exactly(2),
            {1, owner.layer_param().labelsequence_accuracy_param().blank_label(), true}) {}

  void Reshape(Blobs bottom, Blobs top) override {
    CheckShapes(bottom);
    top[0].Reshape({});
  }

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    Give(std::array{Compare(ctx, bottom)[1]}, top[0]);
  }
};

CAFFE_REGISTER_LAYER(CTCGreedyDecoder, CtcGreedyDecoderLayer);
CAFFE_REGISTER_LAYER(LabelsequenceAccuracy, LabelsequenceAccuracyLayer);

}  // namespace
}  // namespace caffe
