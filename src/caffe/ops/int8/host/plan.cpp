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

Method ChooseMethod(const Kernels& kernels, const Problem& problem) {
  constexpr Index kFewPixels = 12;
  if (problem.is_depthwise()) return Method::kDepthwise;
  if (kernels.elements == 4) return Method::kDirect;
  if (SuitsWinograd(problem)) return Method::kWinograd;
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

Plan::Plan(const Kernels& kernels, const Problem& given)
    : kernels(kernels), method(ChooseMethod(kernels, given)), problem(Arranged(kernels, given)) {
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
  return method == Method::kDepthwise ? CeilDiv(problem.out_channels, kernels.panel)
                                      : problem.groups * group_panels();
}

Index Plan::FirstFilter(Index panel) const {
  if (method == Method::kDepthwise) return panel * kernels.panel;
  return panel / group_panels() * problem.group_filters() + panel % group_panels() * kernels.panel;
}

Index Plan::CountFilters(Index panel) const {
  return std::min(FirstFilter(panel + 1), problem.out_channels) - FirstFilter(panel);
}

Index Plan::point_bytes() const {
  const Index runs = method == Method::kWinograd ? 1 : problem.rows.kernel * runs_in_row;
  const Index weights = runs * run_words * kernels.row_bytes();
  return kernels.row_bytes() + (method == Method::kNarrow ? weights / 2 : weights);
}

Index Plan::panel_bytes() const {
  return point_bytes() * (method == Method::kWinograd ? kWinogradPoints : 1);
}

std::string NameOfMethod(const Kernels& kernels, const Problem& problem) {
  constexpr std::string_view kNames[] = {"direct", "narrow", "winograd", "depthwise"};
  return fmt::format("{} {}", kNames[static_cast<int>(ChooseMethod(kernels, problem))],
                     kernels.name);
}

}  // namespace caffe::ops::int8::host
