#include <algorithm>
#include <array>
#include <cstring>

#include "caffe/ops/int8/host/host.hpp"
#include "caffe/ops/int8/host/plan.hpp"

namespace caffe::ops::int8::host {
namespace {

/// One filter's place in a packed panel.
class PanelColumn {
 public:
  PanelColumn(const Plan& plan, std::byte* panel, Index column)
      : sum_(panel + column * kWordBytes),
        is_pair_(plan.kernels.elements == 2 || plan.method == Method::kSliding),
        weight_bytes_(is_pair_ && plan.method != Method::kNarrow ? 2 : 1),
        step_(plan.kernels.panel * word_bytes()),
        weights_(panel + plan.kernels.row_bytes() + column * word_bytes()) {}

  void SetInitialSum(std::int32_t sum) const { std::memcpy(sum_, &sum, sizeof(sum)); }

  /// Element `i`, counted from the start of that word.
  void Set(Index word, Index i, int weight) const {
    std::byte* const place = weights_ + (word + (is_pair_ ? i / 2 : i / 4)) * step_ +
                             (is_pair_ ? i % 2 : i % 4) * weight_bytes_;
    if (weight_bytes_ == 1) {
      *place = static_cast<std::byte>(weight);
    } else {
      const auto wide = static_cast<std::int16_t>(weight);
      std::memcpy(place, &wide, sizeof(wide));
    }
  }

 private:
  Index word_bytes() const { return (is_pair_ ? 2 : 4) * weight_bytes_; }

  std::byte* sum_;
  bool is_pair_;
  Index weight_bytes_;
  Index step_;
  std::byte* weights_;
};

/// `filter` is as GatherFilter gives it.
void PackRuns(const Plan& plan, const std::vector<std::int8_t>& filter, const PanelColumn& column) {
  const Index width = plan.problem.columns.kernel;
  const Index channels = plan.problem.group_channels();
  for (Index run = 0; run < plan.problem.rows.kernel * plan.runs_in_row; ++run) {
    const Index x = run % plan.runs_in_row * plan.run_taps;
    const std::int8_t* const weights = &filter[(run / plan.runs_in_row * width + x) * channels];
    const Index count = std::min(plan.run_taps, width - x) * channels;
    for (Index i = 0; i < count; ++i) column.Set(run * plan.run_words, i, weights[i]);
  }
}

/// In the order of Lines::panel.
void PackPairsOfTaps(const Plan& plan, const std::vector<std::int8_t>& filter,
                     const PanelColumn& column) {
  const Index taps = plan.problem.columns.kernel;
  for (Index x = 0; x < taps; ++x) {
    for (Index y = 0; y < taps - 1; ++y) column.Set(y / 2 * taps + x, y % 2, filter[y * taps + x]);
    column.Set(taps / 2 * taps, x + 1, filter[(taps - 1) * taps + x]);
  }
}

/// Twice Winograd's G g.
std::array<int, 4> TransformTaps(int a, int b, int c) {
  return {2 * a, a + b + c, a - b + c, 2 * c};
}

void PackPoints(const Plan& plan, const std::vector<std::int8_t>& filter,
                const PanelColumn& column) {
  const Index channels = plan.problem.in_channels;
  const Index point_words = plan.point_bytes() / plan.kernels.row_bytes();
  for (Index c = 0; c < channels; ++c) {
    std::array<std::array<int, 4>, 3> rows{};
    for (Index y = 0; y < 3; ++y) {
      const std::int8_t* const g = &filter[3 * y * channels + c];
      rows[y] = TransformTaps(g[0], g[channels], g[2 * channels]);
    }
    for (Index x = 0; x < 4; ++x) {
      const std::array<int, 4> points = TransformTaps(rows[0][x], rows[1][x], rows[2][x]);
      for (Index y = 0; y < 4; ++y) column.Set((4 * y + x) * point_words, c, points[y]);
    }
  }
}

}  // namespace

std::vector<std::byte> PackFilters(const Kernels& kernels, const Problem& problem,
                                   std::span<const std::int8_t> bytes) {
  const Plan plan(kernels, problem);
  std::vector<std::byte> packed(plan.panels() * plan.panel_bytes());
  std::vector<std::int8_t> filter;
  const bool slides = plan.method == Method::kSliding;
  const auto pack = slides                             ? PackPairsOfTaps
                    : plan.method == Method::kWinograd ? PackPoints
                                                       : PackRuns;
  const int zero = slides ? problem.zero_point : plan.kernels.ZeroElement(problem.zero_point);
  for (Index panel = 0; panel < plan.panels(); ++panel) {
    const Index count = plan.CountFilters(panel);
    const Index first_column = slides ? plan.kernels.panel - count : 0;
    for (Index i = 0; i < count; ++i) {
      const PanelColumn column(plan, &packed[panel * plan.panel_bytes()], first_column + i);
      const std::int32_t sum =
          GatherFilter(problem, plan.problem, bytes, plan.FirstFilter(panel) + i, filter);
      column.SetInitialSum((plan.shift() - zero) * sum);
      pack(plan, filter, column);
    }
  }
  return packed;
}

}  // namespace caffe::ops::int8::host
