// SSD's loss. In each image, priors are matched with true boxes; some of the others are mined as
// negatives; and the chosen priors add a class loss, the matched ones a box loss too.
// A device does all of it without the host. Tensors are row-major `real` unless they say otherwise.
#pragma once

#include <cstdint>

#include "caffe/ops/detect/true_boxes.hpp"
#include "caffe/ops/loss/mean.hpp"

namespace caffe::ops {

/// The numbers are those of MultiBoxLossParameter.MiningType.
enum class Mining : std::int32_t {
  kNone,         ///< Every prior is chosen.
  kMaxNegative,  ///< The matches, and for each of them so many of the hardest negatives.
  kHardExample,  ///< So many of the hardest priors of each image that has boxes.
};

/// multibox.clh has the same struct, so flags are 0 or 1.
struct MultiBoxRule {
  std::int32_t background;
  std::int32_t uses_difficult;
  /// Every true box counts as of the class after the background.
  std::int32_t is_agnostic;
  BoxCode code;
  /// Whether offsets are multiplied by the variances before they move a prior. Either way, errors
  /// are measured in variances.
  std::int32_t scales_offsets;

  /// A prior's *stand-in* is the box that is compared with true ones: itself, or its prediction.
  std::int32_t matches_predictions;
  /// A stand-in that leaves the image is neither matched nor mined.
  std::int32_t bars_crossing;
  /// Once each box has a prior, any other that overlaps its best box by this much is matched too.
  float match_overlap;

  std::int32_t is_logistic;
  std::int32_t is_smooth;
  /// A coordinate in which the stand-in leaves the image has no box loss.
  std::int32_t learns_inside_only;
  /// Factors on the two kinds of term in the loss. Mining takes both at 1.
  float box_weight;
  float class_weight;

  Mining mining;
  float negatives_per_match;
  /// A negative overlaps every true box by less.
  float negative_overlap;
  std::int32_t sample_size;
  /// If positive, mining passes over a prior that overlaps a harder, chosen one by more.
  float thinning_overlap;
  /// Thinning then looks at only so many of the hardest. Negative for all.
  std::int32_t thinning_limit;
  /// It compares the predictions, and not the priors.
  std::int32_t thins_predictions;
};

/// A prior and a box that overlap by no more than this are never matched.
inline constexpr float kLeastMatchOverlap = 1e-6F;
/// The target of a prior that has no part in the loss.
inline constexpr std::int32_t kNotChosen = -1;

struct MultiBoxInputs {
  Tensor offsets;  ///< (images, priors, 1 or classes, 4)
  Tensor scores;   ///< (images, priors, classes)
  Tensor priors;   ///< (2, priors, 4): the boxes, then their variances.
  Tensor truth;    ///< (rows, kTrueBoxColumns)
};

/// What the loss leaves for its gradients.
struct MultiBoxChoice {
  Tensor targets;  ///< (images, priors) of int32: a class, or kNotChosen.
  Tensor slopes;   ///< (images, priors, 4): the box loss's derivatives, for matched priors.
  /// (images, priors, 2), for a softmax: the largest score, and the sum of exp(score - that).
  Tensor normalizers;
};

/// The matches that are chosen count as the valid labels of `loss`.
void MultiBoxLoss(Context& ctx, const MultiBoxRule& rule, const MultiBoxInputs& inputs,
                  const MultiBoxChoice& choice, const Mean& loss);
/// The gradients have the shapes of MultiBoxInputs.
void MultiBoxOffsetGradient(Context& ctx, const MultiBoxRule& rule, const MultiBoxChoice& choice,
                            const TermWeight& weight, const Tensor& gradient);
void MultiBoxScoreGradient(Context& ctx, const MultiBoxRule& rule, const MultiBoxChoice& choice,
                           const Tensor& scores, const TermWeight& weight, const Tensor& gradient);

namespace host {
void MultiBoxLoss(const MultiBoxRule& rule, const MultiBoxInputs& inputs,
                  const TrueBoxLimits& limits, const MultiBoxChoice& choice, const Mean& loss);
void MultiBoxOffsetGradient(const MultiBoxRule& rule, const MultiBoxChoice& choice,
                            const TermWeight& weight, const Tensor& gradient);
void MultiBoxScoreGradient(const MultiBoxRule& rule, const MultiBoxChoice& choice,
                           const Tensor& scores, const TermWeight& weight, const Tensor& gradient);
}  // namespace host

}  // namespace caffe::ops
