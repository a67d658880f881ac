#include <limits>
#include <numeric>
#include <tuple>

#include "caffe/core/parallel.hpp"
#include "caffe/ops/detect/multibox.hpp"

namespace caffe::ops::host {
namespace {

constexpr Index kCyclesPerScore = 30;

/// The share of one image in the loss.
template <typename T>
class ImageBoxLoss {
 public:
  ImageBoxLoss(const MultiBoxRule& rule, const MultiBoxInputs& inputs, const MultiBoxChoice& choice,
               std::span<const TrueBox> truth, Index image)
      : rule_(rule),
        priors_(inputs.scores.shape()[1]),
        classes_(inputs.scores.shape()[2]),
        sets_(inputs.offsets.shape()[2]),
        prior_boxes_(inputs.priors.host<const T>()),
        offsets_(inputs.offsets.Slice(image, 1).host<const T>()),
        scores_(inputs.scores.Slice(image, 1).host<const T>()),
        targets_(choice.targets.Slice(image, 1).host<std::int32_t>()),
        slopes_(choice.slopes.Slice(image, 1).host<T>()),
        normalizers_(choice.normalizers.Slice(image, 1).host<T>()),
        states_(priors_) {
    for (const TrueBox& given : truth) {
      if (given.image != image || (given.is_difficult && rule.uses_difficult == 0)) continue;
      Object& object = objects_.emplace_back();
      std::ranges::copy(given.box, object.box.begin());
      object.label =
          rule.is_agnostic != 0 ? rule.background + 1 : static_cast<std::int32_t>(given.label);
    }
  }

  /// Fills in the image's part of the choice, and returns the sum of its terms.
  double Run() {
    Match();
    for (Index prior = 0; prior < priors_; ++prior) {
      State& state = states_[prior];
      targets_[prior] = state.match != nullptr ? state.match->label : rule_.background;
      state.class_loss = rule_.is_logistic != 0 ? LogisticLoss(prior) : SoftmaxLoss(prior);
      if (state.match != nullptr) state.box_loss = BoxLoss(prior, *state.match);
    }
    if (rule_.mining != Mining::kNone) Mine();
    double sum = 0;
    for (Index prior = 0; prior < priors_; ++prior) {
      if (targets_[prior] == kNotChosen) continue;
      sum += rule_.class_weight * states_[prior].class_loss +
             rule_.box_weight * states_[prior].box_loss;
    }
    return sum;
  }

 private:
  struct Object {
    Box<T> box;
    std::int32_t label;
    bool is_paired = false;
  };
  struct State {
    const Object* nearest = nullptr;
    T overlap = 0;  ///< With that.
    const Object* match = nullptr;
    T class_loss = 0;
    T box_loss = 0;
  };
  struct Pair {
    T overlap;
    Index prior;
    Object* object;

    bool operator<(const Pair& other) const {
      return std::tie(other.overlap, prior, object) < std::tie(overlap, other.prior, other.object);
    }
  };

  static Box<T> FourAt(std::span<const T> values, Index row) {
    return {values[4 * row], values[4 * row + 1], values[4 * row + 2], values[4 * row + 3]};
  }
  static bool IsOutside(T coordinate) { return coordinate < 0 || coordinate > 1; }

  Box<T> Prior(Index prior) const { return FourAt(prior_boxes_, prior); }
  Box<T> Variances(Index prior) const { return FourAt(prior_boxes_, priors_ + prior); }
  Box<T> Offsets(Index prior, Index label) const {
    return FourAt(offsets_, prior * sets_ + label % sets_);
  }

  Box<T> Prediction(Index prior, Index label) const {
    Box<T> offsets = Offsets(prior, label);
    if (rule_.scales_offsets != 0) {
      std::ranges::transform(offsets, Variances(prior), offsets.begin(), std::multiplies());
    }
    return MoveBox(rule_.code, Prior(prior), offsets);
  }
  Box<T> StandIn(Index prior, Index label) const {
    return rule_.matches_predictions != 0 ? Prediction(prior, label) : Prior(prior);
  }
  bool IsBarred(const Box<T>& stand_in) const {
    return rule_.bars_crossing != 0 && std::ranges::any_of(stand_in, IsOutside);
  }

  /// The best pairs of an object, as many as it may need: each other object takes one prior at
  /// most.
  std::vector<Pair> PairsOf(Object& object) {
    std::vector<Pair> pairs;
    for (Index prior = 0; prior < priors_; ++prior) {
      const Box<T> stand_in = StandIn(prior, object.label);
      const T overlap = IsBarred(stand_in) ? 0 : OverlapOf(stand_in, object.box);
      if (overlap > kLeastMatchOverlap) pairs.push_back({overlap, prior, &object});
    }
    for (const Pair& pair : pairs) {
      State& state = states_[pair.prior];
      if (pair.overlap > state.overlap) state = {.nearest = &object, .overlap = pair.overlap};
    }
    if (pairs.size() > objects_.size()) {
      std::nth_element(pairs.begin(), pairs.begin() + std::ssize(objects_), pairs.end());
      pairs.resize(objects_.size());
    }
    return pairs;
  }

  void Match() {
    std::vector<Pair> pairs;
    for (Object& object : objects_) std::ranges::copy(PairsOf(object), std::back_inserter(pairs));
    std::sort(pairs.begin(), pairs.end());
    for (const Pair& pair : pairs) {
      if (pair.object->is_paired || states_[pair.prior].match != nullptr) continue;
      pair.object->is_paired = true;
      states_[pair.prior].match = pair.object;
    }
    for (State& state : states_) {
      if (state.match == nullptr && state.overlap >= rule_.match_overlap)
        state.match = state.nearest;
    }
  }

  T SoftmaxLoss(Index prior) {
    const std::span<const T> scores = scores_.subspan(prior * classes_, classes_);
    const T peak = std::ranges::max(scores);
    T sum = 0;
    for (const T score : scores) sum += std::exp(score - peak);
    normalizers_[2 * prior] = peak;
    normalizers_[2 * prior + 1] = sum;
    return peak - scores[targets_[prior]] + std::log(sum);
  }

  T LogisticLoss(Index prior) const {
    T sum = 0;
    for (Index label = 0; label < classes_; ++label) {
      const T score = scores_[prior * classes_ + label];
      const T against = label == targets_[prior] ? -score : score;
      sum += std::max(against, T{0}) + std::log1p(std::exp(-std::abs(score)));
    }
    return sum;
  }

  T BoxLoss(Index prior, const Object& object) {
    const Box<T> wanted = OffsetsBetween(rule_.code, Prior(prior), object.box);
    const Box<T> offsets = Offsets(prior, object.label);
    const Box<T> variances = Variances(prior);
    const Box<T> stand_in = StandIn(prior, object.label);
    T sum = 0;
    for (int k = 0; k < 4; ++k) {
      const T unit = rule_.scales_offsets != 0 ? 1 : variances[k];
      const bool counts = rule_.learns_inside_only == 0 || !IsOutside(stand_in[k]);
      const T error = counts ? offsets[k] / unit - wanted[k] / variances[k] : 0;
      const bool is_linear = rule_.is_smooth != 0 && std::abs(error) >= 1;
      sum += is_linear ? std::abs(error) - T{0.5} : error * error / 2;
      slopes_[4 * prior + k] = (is_linear ? std::copysign(T{1}, error) : error) / unit;
    }
    return sum;
  }

  /// The priors that mining may choose, from the hardest down. A NaN comes first, so that it shows.
  std::vector<Index> Candidates() const {
    std::vector<std::pair<T, Index>> order;
    for (Index prior = 0; prior < priors_ && !objects_.empty(); ++prior) {
      const State& state = states_[prior];
      const bool is_negative = state.match == nullptr && state.overlap < rule_.negative_overlap;
      if ((rule_.mining == Mining::kMaxNegative && !is_negative) || IsBarred(StandIn(prior, 0))) {
        continue;
      }
      const T loss = state.class_loss + state.box_loss;
      order.emplace_back(std::isnan(loss) ? -std::numeric_limits<T>::infinity() : -loss, prior);
    }
    std::ranges::sort(order);
    std::vector<Index> priors(order.size());
    std::ranges::transform(order, priors.begin(), &std::pair<T, Index>::second);
    return priors;
  }

  Index Quota() const {
    if (rule_.mining == Mining::kHardExample) return rule_.sample_size;
    const auto matches =
        std::ranges::count_if(states_, [](const State& s) { return s.match != nullptr; });
    return static_cast<Index>(std::min(static_cast<float>(matches) * rule_.negatives_per_match,
                                       static_cast<float>(priors_)));
  }

  void Mine() {
    std::vector<Index> candidates = Candidates();
    const bool thins = rule_.thinning_overlap > 0;
    if (thins && rule_.thinning_limit >= 0 && rule_.thinning_limit < std::ssize(candidates)) {
      candidates.resize(rule_.thinning_limit);
    }
    const Index quota = Quota();
    std::vector<Box<T>> mined;
    std::vector<bool> is_mined(priors_);
    for (const Index prior : candidates) {
      if (std::ssize(mined) == quota) break;
      const Box<T> box = rule_.thins_predictions != 0 ? Prediction(prior, 0) : Prior(prior);
      const auto hides = [&](const Box<T>& harder) {
        return OverlapOf(harder, box) > rule_.thinning_overlap;
      };
      if (thins && std::ranges::any_of(mined, hides)) continue;
      mined.push_back(box);
      is_mined[prior] = true;
    }
    for (Index prior = 0; prior < priors_; ++prior) {
      const bool is_exempt =
          rule_.mining == Mining::kMaxNegative && states_[prior].match != nullptr;
      if (!is_mined[prior] && !is_exempt) targets_[prior] = kNotChosen;
    }
  }

  const MultiBoxRule& rule_;
  Index priors_;
  Index classes_;
  Index sets_;  ///< Of offsets, for each prior.
  std::span<const T> prior_boxes_;
  std::span<const T> offsets_;
  std::span<const T> scores_;
  std::span<std::int32_t> targets_;
  std::span<T> slopes_;
  std::span<T> normalizers_;
  std::vector<Object> objects_;
  std::vector<State> states_;
};

bool IsChosenMatch(const MultiBoxRule& rule, std::int32_t target) {
  return target != kNotChosen && target != rule.background;
}

}  // namespace

void MultiBoxLoss(const MultiBoxRule& rule, const MultiBoxInputs& inputs,
                  const TrueBoxLimits& limits, const MultiBoxChoice& choice, const Mean& loss) {
  const std::vector<TrueBox> truth = ReadTrueBoxes(inputs.truth, limits);
  const Shape& shape = inputs.scores.shape();
  WithRealType(inputs.scores.type(), [&]<typename T>(T) {
    std::vector<double> sums(shape[0]);
    ForEachRange(shape[0], shape.count(1) * kCyclesPerScore, [&](IndexRange images) {
      for (Index image = images.first; image < images.last; ++image) {
        sums[image] = ImageBoxLoss<T>(rule, inputs, choice, truth, image).Run();
      }
    });
    const Index matches =
        std::ranges::count_if(choice.targets.host<const std::int32_t>(),
                              [&](std::int32_t target) { return IsChosenMatch(rule, target); });
    loss.Store<T>(std::accumulate(sums.begin(), sums.end(), 0.0), matches);
  });
}

void MultiBoxOffsetGradient(const MultiBoxRule& rule, const MultiBoxChoice& choice,
                            const TermWeight& weight, const Tensor& gradient) {
  const std::span targets = choice.targets.host<const std::int32_t>();
  const Index sets = gradient.shape()[2];
  WithRealType(gradient.type(), [&]<typename T>(T) {
    const auto factor = static_cast<T>(weight.OnHost() * rule.box_weight);
    const std::span slopes = choice.slopes.host<const T>();
    const std::span out = gradient.host<T>();
    std::ranges::fill(out, T{0});
    for (Index row = 0; row < std::ssize(targets); ++row) {
      if (!IsChosenMatch(rule, targets[row])) continue;
      const Index first = 4 * (row * sets + targets[row] % sets);
      for (int k = 0; k < 4; ++k) out[first + k] = factor * slopes[4 * row + k];
    }
  });
}

void MultiBoxScoreGradient(const MultiBoxRule& rule, const MultiBoxChoice& choice,
                           const Tensor& scores, const TermWeight& weight, const Tensor& gradient) {
  const std::span targets = choice.targets.host<const std::int32_t>();
  const Index classes = gradient.shape()[2];
  WithRealType(gradient.type(), [&]<typename T>(T) {
    const auto factor = static_cast<T>(weight.OnHost() * rule.class_weight);
    const std::span normalizers = choice.normalizers.host<const T>();
    const std::span in = scores.host<const T>();
    const std::span out = gradient.host<T>();
    std::ranges::fill(out, T{0});
    for (Index row = 0; row < std::ssize(targets); ++row) {
      if (targets[row] == kNotChosen) continue;
      for (Index label = 0; label < classes; ++label) {
        const T score = in[row * classes + label];
        const T belief = rule.is_logistic != 0
                             ? 1 / (1 + std::exp(-score))
                             : std::exp(score - normalizers[2 * row]) / normalizers[2 * row + 1];
        out[row * classes + label] = factor * (label == targets[row] ? belief - 1 : belief);
      }
    }
  });
}

}  // namespace caffe::ops::host
