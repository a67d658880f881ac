#include "caffe/onnx/compound_layers.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>

#include "caffe/onnx/draft_layers.hpp"
#include "caffe/onnx/int8_layers.hpp"
#include "caffe/onnx/learned_layers.hpp"

namespace caffe::onnx {
namespace {

/// The number in the settings of a layer of two operands, on whichever side.
std::optional<double> NumberOf(const DraftLayer* layer) {
  if (layer == nullptr || !layer->settings.has_operand_param()) return std::nullopt;
  const OperandParameter& numbers = layer->settings.operand_param();
  return numbers.has_first() ? numbers.first() : numbers.second();
}

std::optional<double> SecondNumberOf(const DraftLayer* layer) {
  return layer != nullptr && layer->settings.operand_param().has_second() ? NumberOf(layer)
                                                                          : std::nullopt;
}

// Activations

/// Evaluates a smooth function of one blob. Spellings of a function are too many to list, but any
/// two that agree at enough points are the same.
class SmoothFunction {
 public:
  explicit SmoothFunction(Operand argument) : argument_(argument) {}

  std::optional<double> At(Operand y, double x, int depth = 0) const {
    constexpr int kDeepest = 9;
    if (y == argument_) return x;
    if (y->maker == nullptr || depth > kDeepest || !y->is_real()) return std::nullopt;
    std::vector<double> operands;
    for (DraftBlob* bottom : y->maker->bottoms) {
      const std::optional<double> value =
          IsSmooth(*y->maker) ? At(bottom, x, depth + 1) : std::nullopt;
      if (!value) return std::nullopt;
      operands.push_back(*value);
    }
    if (operands.empty()) return std::nullopt;
    const OperandParameter& numbers = y->maker->settings.operand_param();
    return Apply(y->maker->settings.type(),
                 numbers.has_first() ? numbers.first() : operands.front(),
                 numbers.has_second() ? numbers.second() : operands.back());
  }

  static bool IsSmooth(const DraftLayer& layer) {
    return Apply(layer.settings.type(), 1, 1).has_value();
  }

 private:
  static std::optional<double> Apply(const std::string& type, double a, double b) {
    if (type == "Add") return a + b;
    if (type == "Sub") return a - b;
    if (type == "Mul") return a * b;
    if (type == "Div") return a / b;
    if (type == "Pow") return std::pow(a, b);
    if (type == "Neg") return -a;
    if (type == "Erf") return std::erf(a);
    if (type == "TanH") return std::tanh(a);
    if (type == "Sigmoid") return 1 / (1 + std::exp(-a));
    return std::nullopt;
  }

  Operand argument_;
};

template <typename Function>
bool Computes(Operand y, Operand x, const Function& function) {
  constexpr double kPoints[] = {-3.1, -2.3, -1.2, -0.4, 0.3, 0.9, 1.7, 2.7, 4.2, 40};
  return std::ranges::all_of(kPoints, [&](double point) {
    const std::optional<double> value = SmoothFunction(x).At(y, point);
    return value && std::abs(*value - function(point)) < 3e-7 * std::abs(point);
  });
}

/// Each is a product with its argument, which is thus a factor of y, or of one of its factors.
Operand AsActivation(Operand y, Operand x, int depth = 0) {
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
  const auto gelu = [](double t) { return t * (1 + std::erf(t / sqrt2)) / 2; };
  const auto tanh_gelu = [](double t) {
    return t * (1 + std::tanh(sqrt2 * inv_sqrtpi * (t + 0.044715 * t * t * t))) / 2;
  };
  if (Computes(y, x, [](double t) { return t / (1 + std::exp(-t)); })) return Unary("Swish", x);
  if (Computes(y, x, gelu)) return Unary("GELU", x);
  if (Computes(y, x, tanh_gelu)) {
    return x->draft->Add("GELU", {x}, [](LayerParameter& layer) {
      layer.mutable_gelu_param()->set_approximate(true);
    });
  }
  if (depth == 2 || (x->MadeBy("Mul") == nullptr && x->MadeBy("Div") == nullptr)) return nullptr;
  for (DraftBlob* factor : x->maker->bottoms) {
    if (DraftBlob* found = AsActivation(y, factor, depth + 1)) return found;
  }
  return nullptr;
}

// Normalisations

/// The first axis of a mean over all the axes from that one on.
std::optional<int> FirstAxisOfMean(Operand mean) {
  const DraftLayer* const layer = mean->MadeBy("Reduce");
  if (layer == nullptr || layer->bottoms.size() != 1) return std::nullopt;
  const ReduceParameter& given = layer->settings.reduce_param();
  const int first = mean->rank() - given.axis_size();
  const auto is_late = [&](Index axis) { return (axis < 0 ? axis + mean->rank() : axis) >= first; };
  const bool fits =
      given.operation() == ReduceParameter::MEAN && given.keep_axes() && !given.axis().empty();
  return fits && std::ranges::all_of(given.axis(), is_late) ? std::optional(first) : std::nullopt;
}

/// For 1 / sqrt(v), v.
Operand UnderInverseRoot(Operand x) {
  if (SecondNumberOf(x->MadeBy("Pow")) == -0.5) return x->maker->bottoms[0];
  const DraftLayer* const quotient = x->MadeBy("Div");
  const bool inverts =
      x->MadeBy("Reciprocal") != nullptr || (NumberOf(quotient) == 1 && !SecondNumberOf(quotient));
  const DraftLayer* const root = inverts ? x->maker->bottoms[0]->MadeBy("Sqrt") : nullptr;
  return root != nullptr ? root->bottoms[0] : nullptr;
}

/// For x / sqrt(`spread`).
Operand AsRowNorm(Operand x, Operand spread) {
  const std::optional<double> epsilon =
      spread != nullptr ? NumberOf(spread->MadeBy("Add")) : std::nullopt;
  if (!epsilon || *epsilon < 0) return nullptr;
  DraftBlob* const variance = spread->maker->bottoms[0];
  const std::optional<int> axis = FirstAxisOfMean(variance);
  if (!axis) return nullptr;
  DraftBlob* const squares = variance->maker->bottoms[0];
  const bool is_square = SecondNumberOf(squares->MadeBy("Pow")) == 2 ||
                         (squares->MadeBy("Mul") != nullptr && squares->maker->bottoms.size() == 2);
  if (!is_square ||
      std::ranges::count(squares->maker->bottoms, x) != std::ssize(squares->maker->bottoms))
    return nullptr;
  const DraftLayer* const centring = x->MadeBy("Sub");
  const bool centres = centring != nullptr && centring->bottoms.size() == 2 &&
                       FirstAxisOfMean(centring->bottoms[1]) == axis &&
                       centring->bottoms[1]->maker->bottoms[0] == centring->bottoms[0];
  return RowNorm(centres ? "LayerNorm" : "RMSNorm", centres ? centring->bottoms[0] : x, *axis,
                 static_cast<float>(*epsilon));
}

/// An InstanceNorm between a Reshape to groups and one back.
Operand AsGroupNorm(Operand y) {
  const DraftLayer* const norm = y->maker->bottoms[0]->MadeBy("InstanceNorm");
  if (norm == nullptr || !norm->params.empty() || norm->bottoms[0]->MadeBy("Reshape") == nullptr)
    return nullptr;
  const DraftBlob& groups = *norm->bottoms[0];
  DraftBlob* const x = groups.maker->bottoms[0];
  const bool fits = x->extents == y->extents && x->rank() > 1 &&
                    groups.extents[0] == x->extents[0] && groups.extents[1].is_fixed() &&
                    (x->extents[1] / groups.extents[1]).has_value();
  return fits ? GroupNorm(x, groups.shape()[1], norm->settings.group_norm_param().eps()) : nullptr;
}

/// For the sum along one axis of the exponentials of x, that axis.
std::optional<Index> AxisOfExponentialSum(Operand sum, Operand x) {
  const DraftLayer* const layer = sum->MadeBy("Reduce");
  if (layer == nullptr || layer->bottoms[0]->MadeBy("Exp") == nullptr ||
      layer->bottoms[0]->maker->bottoms[0] != x) {
    return std::nullopt;
  }
  const ReduceParameter& given = layer->settings.reduce_param();
  const bool fits =
      given.operation() == ReduceParameter::SUM && given.keep_axes() && given.axis_size() == 1;
  return fits ? std::optional(given.axis(0)) : std::nullopt;
}

/// For x - `logarithm`.
Operand AsLogSoftmax(Operand x, Operand logarithm) {
  if (logarithm->MadeBy("Log") == nullptr) return nullptr;
  const std::optional<Index> axis = AxisOfExponentialSum(logarithm->maker->bottoms[0], x);
  return axis ? Softmax("LogSoftmax", x, *axis) : nullptr;
}

// Attention

/// What x is a multiple of. Multiplies `scale` by the factor.
Operand WithoutFactors(Operand x, double& scale) {
  while (true) {
    if (const std::optional<double> factor = NumberOf(x->MadeBy("Mul"))) {
      scale *= *factor;
    } else if (const std::optional<double> divisor = SecondNumberOf(x->MadeBy("Div"))) {
      scale /= *divisor;
    } else {
      return x;
    }
    x = x->maker->bottoms[0];
  }
}

/// A transposition of the last two axes, between a Reshape to three axes and one back.
Operand AsTransposition(Operand y) {
  const DraftLayer* const permute = y->maker->bottoms[0]->MadeBy("Permute");
  if (permute == nullptr ||
      !std::ranges::equal(permute->settings.permute_param().order(), std::array{0, 2, 1}) ||
      permute->bottoms[0]->MadeBy("Reshape") == nullptr) {
    return nullptr;
  }
  const Extents& matrices = permute->bottoms[0]->extents;
  DraftBlob* const x = permute->bottoms[0]->maker->bottoms[0];
  if (x->rank() < 2 || !std::equal(matrices.begin() + 1, matrices.end(), x->extents.end() - 2))
    return nullptr;
  Extents swapped = x->extents;
  std::swap(swapped[swapped.size() - 2], swapped.back());
  return swapped == y->extents ? SwapLastAxes(x) : nullptr;
}

bool HoldsOnly(Operand x, double value) {
  return x->is_constant && x->count() == 1 && x->values()[0] == value;
}

bool HidesNothing(Operand mask) {
  return mask->is_constant && std::ranges::count(mask->values(), 0.0) == mask->count();
}

/// Past what exporters put after a Softmax: a Dropout, or zeros for the rows that see no key.
Operand BeforeGuards(Operand weights) {
  if (weights->MadeBy("Dropout") != nullptr) weights = weights->maker->bottoms[0];
  const DraftLayer* const guard = weights->MadeBy("Where");
  const bool is_guard = guard != nullptr && guard->bottoms[0]->MadeBy("IsNaN") != nullptr &&
                        guard->bottoms[0]->maker->bottoms[0] == guard->bottoms[2] &&
                        HoldsOnly(guard->bottoms[1], 0);
  return is_guard ? guard->bottoms[2] : weights;
}

/// Scores are a scaled product, to which masks are added or in which they replace entries.
struct Scores {
  static std::optional<Scores> Of(Operand x, int depth = 0) {
    constexpr int kMostMasks = 4;
    Scores scores;
    scores.product = WithoutFactors(x, scores.scale)->MadeBy("MatMul");
    if (scores.product != nullptr) return scores;
    const bool adds = x->MadeBy("Add") != nullptr && x->maker->bottoms.size() == 2;
    if (depth == kMostMasks || (!adds && x->MadeBy("Where") == nullptr)) return std::nullopt;
    const Operands& terms = x->maker->bottoms;
    for (size_t own = adds ? 0 : 1; own < terms.size(); ++own) {
      std::optional<Scores> inner =
          terms[own]->shape() == x->shape() ? Of(terms[own], depth + 1) : std::nullopt;
      DraftBlob* const mask = adds ? terms[1 - own] : FillAsMask(terms, own);
      if (!inner || mask == nullptr) continue;
      inner->mask = inner->mask != nullptr ? Binary("Add", inner->mask, mask) : mask;
      return inner;
    }
    return std::nullopt;
  }

  /// A number so low that adding a score leaves it as it is.
  static Operand FillAsMask(Operands where, size_t scores) {
    const DraftBlob& fill = *where[3 - scores];
    if (!fill.is_constant || fill.count() != 1 || !(fill.values()[0] < -1e20)) return nullptr;
    where[scores] = Number(where[scores], 0);
    return Where(where[0], where[1], where[2]);
  }

  const DraftLayer* product = nullptr;
  double scale = 1;
  Operand mask = nullptr;
};

Operand AsAttention(Operand y) {
  const DraftLayer* const softmax = BeforeGuards(y->maker->bottoms[0])->MadeBy("Softmax");
  DraftBlob* const values = y->maker->bottoms[1];
  if (softmax == nullptr || y->rank() < 2 ||
      softmax->settings.softmax_param().axis() != y->rank() - 1)
    return nullptr;
  std::optional<Scores> scores = Scores::Of(softmax->bottoms[0]);
  if (!scores) return nullptr;
  Operands bottoms = {WithoutFactors(scores->product->bottoms[0], scores->scale),
                      WithoutFactors(scores->product->bottoms[1], scores->scale), values};
  const auto fits = [&](Operand x) { return x->rank() == y->rank() && x->is_real(); };
  if (!std::ranges::all_of(bottoms, fits) || !std::isfinite(static_cast<float>(scores->scale)))
    return nullptr;
  bottoms[1] = SwapLastAxes(bottoms[1]);
  if (scores->mask != nullptr && !HidesNothing(scores->mask)) bottoms.push_back(scores->mask);
  DraftBlob* const fused = y->draft->Add("Attention", bottoms, [&](LayerParameter& layer) {
    layer.mutable_attention_param()->set_scale(static_cast<float>(scores->scale));
  });
  fused->extents = y->extents;
  return fused;
}

Operand AsCompound(Operand y) {
  const std::string& type = y->maker->settings.type();
  const Operands& x = y->maker->bottoms;
  if (DraftBlob* integers = AsInt8Layer(y)) return integers;
  if (type == "MatMul") return AsAttention(y);
  if (type == "Sub" && x.size() == 2) return AsLogSoftmax(x[0], x[1]);
  if (type == "Reshape") {
    DraftBlob* const norm = AsGroupNorm(y);
    return norm != nullptr ? norm : AsTransposition(y);
  }
  if (type == "Div" && x.size() == 2 && x[1]->MadeBy("Sqrt") != nullptr)
    return AsRowNorm(x[0], x[1]->maker->bottoms[0]);
  for (size_t own = 0; x.size() == 2 && own < 2 && (type == "Add" || type == "Mul"); ++own) {
    if (DraftBlob* absorbed = Absorbed(x[own], type, x[1 - own])) return absorbed;
    if (DraftBlob* norm = type == "Mul" ? AsRowNorm(x[own], UnderInverseRoot(x[1 - own])) : nullptr)
      return norm;
  }
  return type == "Mul" || type == "Div" ? AsActivation(y, y) : nullptr;
}

}  // namespace

Operand Recognized(Operand y) {
  if (y->maker == nullptr || y->is_constant || !y->is_real()) return y;
  DraftBlob* const compound = AsCompound(y);
  return compound != nullptr ? compound : y;
}

}  // namespace caffe::onnx
