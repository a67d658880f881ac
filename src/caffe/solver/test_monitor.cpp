#include "caffe/solver/test_monitor.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "caffe/base/error.hpp"
#include "caffe/solver/detection_scores.hpp"

namespace caffe {
namespace {

/// The blob of that name.
int MonitoredOutput(const NetGraph& graph, const std::string& name) {
  std::vector<std::string> numbers;
  for (const int output : graph.outputs) {
    if (graph.blob(output).count() != 1 && !HoldsVerdicts(graph, output)) continue;
    if (graph.blob_names[output] == name) return output;
    numbers.push_back(graph.blob_names[output]);
  }
  throw ConfigError(R"(monitor is "{}", but the first test net's outputs of one number are {})",
                    name, numbers);
}

}  // namespace

bool MonitorsTests(const SolverParameter& settings) {
  return settings.snapshot_best() || settings.early_stopping_patience() > 0 ||
         settings.has_plateau_patience();
}

TestMonitor::TestMonitor(const SolverParameter& settings, std::span<NetImpl* const> nets)
    : settings_(settings) {
  if (!MonitorsTests(settings)) return;
  const NetGraph& graph = nets[1]->graph();
  if (settings.monitor().empty() && graph.loss_terms.empty()) {
    throw ConfigError(
        "the first test net has no loss. Set monitor to the output that is to improve");
  }
  const bool is_loss = settings.monitor().empty() ||
                       graph.blob_loss_weights[MonitoredOutput(graph, settings.monitor())] != 0;
  fresh_.set_output(settings.monitor());
  fresh_.set_mode(is_loss ? "min" : "max");
  if (settings.has_monitor_mode()) fresh_.set_mode(settings.monitor_mode());
  state_ = fresh_;
}

double TestMonitor::FigureOf(const TrainingReport& test) const {
  if (state_.output().empty()) return test.loss;
  const auto score = std::ranges::find(test.outputs, state_.output(), &Score::name);
  return score == test.outputs.end() ? std::nan("") : score->value;
}

bool TestMonitor::Improves(const TrainingReport& test) const {
  const double figure = FigureOf(test);
  if (!state_.has_best()) return std::isfinite(figure);
  const double gain = state_.mode() == "max" ? figure - state_.best() : state_.best() - figure;
  return gain > settings_.monitor_min_delta();
}

void TestMonitor::Record(const TrainingReport& test) {
  state_.set_last_iter(test.iteration);
  if (Improves(test)) {
    state_.set_best(FigureOf(test));
    state_.set_best_iter(test.iteration);
    state_.set_tests_since_best(0);
  } else if (test.iteration >= settings_.warmup_iter()) {
    state_.set_tests_since_best(state_.tests_since_best() + 1);
  }
}

bool TestMonitor::has_lost_patience() const {
  const int patience = settings_.early_stopping_patience();
  return patience > 0 && state_.tests_since_best() >= patience;
}

std::string TestMonitor::DescribeBest() const {
  if (!state_.has_best()) return "not finite";
  return fmt::format("{} = {:g}, at iteration {}",
                     state_.output().empty() ? "loss" : state_.output(), state_.best(),
                     state_.best_iter());
}

void TestMonitor::Save(SolverState& state) const {
  if (MonitorsTests(settings_)) *state.mutable_monitor() = state_;
}

void TestMonitor::Restore(const SolverState& state) {
  const MonitorState& saved = state.monitor();
  state_ = saved.output() == fresh_.output() && saved.mode() == fresh_.mode() ? saved : fresh_;
}

}  // namespace caffe
