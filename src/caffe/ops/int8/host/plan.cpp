#include "caffe/ops/int8/host/plan.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "caffe/ops/int8/host/host.hpp"

namespace caffe::ops::int8::host {
namespace {

bool SuitsWinograd(const Problem& problem) {
  const auto suits = [](const Axis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1 && axis.output >= 4;
  };
  // Its sums are four times the true ones.
  return suits(problem.rows) && suits(problem.columns) && problem.groups == 1 &&
         problem.in_channels >= 16 && 4 * problem.depth() <= kDeepestFilter;
}

/// With this zero point, values spread evenly about it are as often too small as too large.
constexpr int kZeroOfSmallBytes = 75;

bool SuitsSplit(const Problem& problem) {
  // Pictures, unlike activations, use the whole range of bytes.
  constexpr Index kChannelsOfPictures = 4;
  return problem.in_channels > kChannelsOfPictures && problem.zero_point <= kZeroOfSmallBytes + 128;
}

bool SuitsSliding(const Kernels& kernels, const Problem& problem) {
  const Axis& across = problem.columns;
  return kernels.slide != nullptr && problem.in_channels >= kernels.panel &&
         (across.kernel == 3 || across.kernel == 5) && problem.rows.kernel == across.kernel &&
         across.stride <= 2 && across.dilation == 1;
}

Method ChooseMethod(const Kernels& kernels, const Problem& problem) {
  constexpr Index kFewPixels = 12;
  if (problem.is_depthwise())
    return SuitsSliding(kernels, problem) ? Method::kSliding : Method::kDepthwise;
  if (kernels.amx != nullptr) return Method::kAmx;
  if (kernels.elements == 4) return Method::kDirect;
  const bool splits = kernels.for_small_bytes != nullptr && SuitsSplit(problem);
  // Winograd's packed filters are 3.6 times as large, which a small image does not repay.
  constexpr Index kSmallImage = 100;
  const bool is_small = problem.rows.output * problem.columns.output < kSmallImage;
  if (SuitsWinograd(problem) && !(splits && is_small)) return Method::kWinograd;
  if (splits) return Method::kSplit;
  return problem.pixels() <= kFewPixels ? Method::kNarrow : Method::kDirect;
}

Problem Arranged(const Kernels& kernels, Problem problem) {
  if (problem.is_depthwise()) return problem;
  if (problem.group_filters() < kernels.panel) {
    const Problem joined = WithGroupsJoined(problem, 1, kernels.panel);
    if (joined.group_filters() == kernels.panel) problem = joined;
  }
  if (problem.rows.is_pointwise() && problem.columns.is_pointwise()) {
    problem.rows.input = problem.rows.output = problem.pixels();
    problem.columns = {};
    problem.batch = 1;
  }
  return problem;
}

}  // namespace

Plan::Plan(const Kernels& offered, const Problem& given)
    : method(ChooseMethod(offered, given)),
      kernels(method == Method::kSplit ? *offered.for_small_bytes : offered),
      problem(Arranged(kernels, given)) {
  const bool is_dense = problem.columns.dilation == 1 && method != Method::kWinograd;
  if (method == Method::kDepthwise) {
    run_taps = is_dense ? kernels.elements : 1;
    run_words = 1;
  } else {
    run_taps = is_dense && problem.groups == 1 ? problem.columns.kernel : 1;
    run_words = CeilDiv(run_taps * problem.group_channels(), kernels.elements);
  }
  runs_in_row = CeilDiv(problem.columns.kernel, run_taps);
}

Index Plan::group_panels() const { return CeilDiv(problem.group_filters(), kernels.panel); }

Index Plan::panels() const {
  return is_depthwise() ? CeilDiv(problem.out_channels, kernels.panel)
                        : problem.groups * group_panels();
}

Index Plan::FirstFilter(Index panel) const {
  if (is_depthwise()) return panel * kernels.panel;
  return panel / group_panels() * problem.group_filters() + panel % group_panels() * kernels.panel;
}

Index Plan::CountFilters(Index panel) const {
  return std::min(FirstFilter(panel + 1), problem.out_channels) - FirstFilter(panel);
}

Index Plan::window_words() const {
  if (method == Method::kSliding) return CeilDiv(problem.taps(), 2);
  return (method == Method::kWinograd ? 1 : problem.rows.kernel * runs_in_row) * run_words;
}

bool Plan::gathers_in_place() const {
  return gathers() && problem.rows.is_pointwise() && problem.columns.is_pointwise() &&
         problem.group_channels() % kWordBytes == 0;
}

bool Plan::may_be_tiny() const {
  constexpr int kHighestZero = 32;
  return method == Method::kSplit && problem.zero_point <= kHighestZero && run_words % 2 == 0;
}

int Plan::shift() const {
  return method == Method::kSplit ? std::max(problem.zero_point - kZeroOfSmallBytes, 0) : 0;
}

Index Plan::point_bytes() const {
  const Index words = RoundUp(window_words(), method == Method::kAmx ? amx::kLineWords : 1);
  const Index weights = words * kernels.row_bytes();
  return kernels.row_bytes() + (method == Method::kNarrow ? weights / 2 : weights);
}

Index Plan::panel_bytes() const {
  return point_bytes() * (method == Method::kWinograd ? kWinogradPoints : 1);
}

std::string NameOfMethod(const Kernels& kernels, const Problem& problem) {
  constexpr std::string_view kNames[] = {"direct",  "narrow", "winograd", "depthwise",
                                         "sliding", "split",  "gathered"};
  return fmt::format("{} {}", kNames[static_cast<int>(ChooseMethod(kernels, problem))],
                     kernels.name);
}

}  // namespace caffe::ops::int8::host
