#include <algorithm>
#include <cctype>
#include <string>

#include "caffe/graph/ops/broadcasting.hpp"
#include "caffe/graph/ops/folds.hpp"
#include "caffe/graph/ops/matmul.hpp"
#include "caffe/graph/ops/views.hpp"
#include "caffe/layers/lowering/traced_layer.hpp"

namespace caffe {
namespace {

/// A character for each axis. Those of an ellipsis are numbers below any letter.
using Subscripts = std::string;

bool HasSubscript(const Subscripts& subscripts, char name) {
  return subscripts.find(name) != Subscripts::npos;
}

/// Those that are, or are not, among `others`.
Subscripts Among(Subscripts subscripts, const Subscripts& others, bool are_among = true) {
  std::erase_if(subscripts, [&](char name) { return HasSubscript(others, name) != are_among; });
  return subscripts;
}

/// Spells out the ellipsis of a term as so many axes, which line up with the others' at the end.
Subscripts SpelledOut(std::string term, int ellipsis_axes) {
  const size_t dots = term.find("...");
  if (dots != std::string::npos) term.erase(dots, 3);
  if (!std::ranges::all_of(term, [](unsigned char name) { return std::isalpha(name) != 0; })) {
    throw ConfigError("a term of the equation has other than letters and one ellipsis");
  }
  for (int axis = 1; dots != std::string::npos && axis <= ellipsis_axes; ++axis) {
    term.insert(dots, 1, static_cast<char>(axis));
  }
  return term;
}

struct Factor {
  Value value;
  Subscripts axes;

  /// The extents of some of its axes.
  Shape Extents(const Subscripts& names) const {
    Shape extents;
    for (const char name : names)
      extents.push_back(value.shape()[static_cast<int>(axes.find(name))]);
    return extents;
  }

  /// Sums over the axes that are not named, and puts the others in order.
  Value Arranged(const Subscripts& names) const {
    std::vector<bool> is_summed;
    for (const char name : axes) is_summed.push_back(!HasSubscript(names, name));
    const Subscripts kept = Among(axes, names);
    std::vector<int> order;
    for (const char name : names) order.push_back(static_cast<int>(kept.find(name)));
    return Permute(graph::Reshape(FoldAxes(ops::Fold::kSum, value, is_summed), Extents(kept)),
                   order);
  }

  /// Takes the diagonal of each two axes that have one name.
  void TakeDiagonals() {
    for (size_t second = axes.size(); second-- > 0;) {
      const size_t first = axes.find(axes[second]);
      if (first != second) TakeDiagonal(static_cast<int>(first), static_cast<int>(second));
    }
  }

  void TakeDiagonal(int first, int second) {
    const Index side = value.shape()[first];
    if (value.shape()[second] != side) {
      throw ConfigError("the subscript {} names axes of different extents", axes[first]);
    }
    std::vector<int> order = {first, second};
    Subscripts names(1, axes[first]);
    Shape rest;
    for (int axis = 0; axis < std::ssize(axes); ++axis) {
      if (axis == first || axis == second) continue;
      order.push_back(axis);
      names += axes[axis];
      rest.push_back(value.shape()[axis]);
    }
    const Value square = graph::Reshape(Permute(value, order), Shape{side * side}.Append(rest));
    graph::AxisRanges diagonal = graph::AllOf(square.shape());
    diagonal[0] = {0, side, side + 1};
    *this = {Slice(square, diagonal), names};
  }
};

/// Sums over whatever is not `needed`.
Factor Contracted(const Factor& a, const Factor& b, const Subscripts& needed) {
  const Subscripts shared = Among(a.axes, b.axes);
  const Subscripts batch = Among(shared, needed);
  const Subscripts depth = Among(shared, needed, false);
  const Subscripts rows = Among(Among(a.axes, shared, false), needed);
  const Subscripts columns = Among(Among(b.axes, shared, false), needed);
  const Shape depths = graph::CommonShape(a.Extents(depth), b.Extents(depth));
  const auto matrices = [&](const Factor& x, const Subscripts& lines) {
    const Value full =
        Expand(x.Arranged(batch + lines + depth), x.Extents(batch + lines).Append(depths));
    return graph::Reshape(full,
                          x.Extents(batch).Append({x.Extents(lines).count(), depths.count()}));
  };
  const Shape shape = graph::CommonShape(a.Extents(batch), b.Extents(batch))
                          .Append(a.Extents(rows))
                          .Append(b.Extents(columns));
  return {graph::Reshape(MatMul(matrices(a, rows), matrices(b, columns), false, true), shape),
          batch + rows + columns};
}

/// Einstein's summation, as NumPy has it. The bottoms are multiplied from the first to the last.
class EinsumLayer final : public TracedLayer {
 public:
  explicit EinsumLayer(LayerBase& owner)
      : TracedLayer(owner, {.bottoms = Arity::AtLeast(1), .keeps_element_type = true}) {}

  Values Lower(const Values& bottom, const Values& /*param*/) const override {
    std::string equation = settings().einsum_param().equation();
    std::erase(equation, ' ');
    const size_t arrow = equation.find("->");
    std::vector<Factor> factors = Factors(equation.substr(0, arrow), bottom);
    Subscripts all;
    for (const Factor& factor : factors) all += factor.axes;
    const Subscripts result =
        ResultOf(all, arrow == std::string::npos ? ImpliedTerm(all) : equation.substr(arrow + 2));
    for (Factor& factor : factors) factor.TakeDiagonals();
    Factor product = factors[0];
    for (size_t next = 1; next < factors.size(); ++next) {
      Subscripts needed = result;
      for (size_t later = next + 1; later < factors.size(); ++later) needed += factors[later].axes;
      product = Contracted(product, factors[next], needed);
    }
    return {product.Arranged(result)};
  }

 private:
  static std::vector<Factor> Factors(const std::string& terms, const Values& bottom) {
    if (std::ranges::count(terms, ',') + 1 != std::ssize(bottom)) {
      throw ConfigError("the equation needs a term for each of the {} bottoms", bottom.size());
    }
    std::vector<Factor> factors;
    size_t start = 0;
    for (const Value& x : bottom) {
      const std::string term = terms.substr(start, terms.find(',', start) - start);
      start += term.size() + 1;
      const int rank = x.shape().rank();
      factors.push_back({x, SpelledOut(term, rank + 3 - static_cast<int>(term.size()))});
      if (std::ssize(factors.back().axes) != rank) {
        throw ConfigError("the term \"{}\" does not fit a bottom of shape {}", term, x.shape());
      }
    }
    return factors;
  }

  /// The letters that occur once, in order.
  static std::string ImpliedTerm(const Subscripts& all) {
    std::string once = all;
    std::erase_if(once, [&](char name) { return name < 'A' || std::ranges::count(all, name) > 1; });
    std::ranges::sort(once);
    return "..." + once;
  }

  static Subscripts ResultOf(const Subscripts& all, const std::string& term) {
    int ellipsis_axes = 0;
    while (HasSubscript(all, static_cast<char>(ellipsis_axes + 1))) ++ellipsis_axes;
    Subscripts result = SpelledOut(term, ellipsis_axes);
    for (const char name : result) {
      if (HasSubscript(all, name) && std::ranges::count(result, name) == 1) continue;
      throw ConfigError("the result's subscript {} must be there once, and be a bottom's", name);
    }
    return result;
  }
};

CAFFE_REGISTER_LAYER(Einsum, EinsumLayer);

}  // namespace
}  // namespace caffe
