#include "caffe/solver/schedule.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <string>
#include <vector>

#include "caffe/base/error.hpp"
#include "caffe/base/suggest.hpp"

namespace caffe {

void Schedule::Check(const SolverParameter& settings) {
  const std::vector<std::string> known = {"fixed", "step",    "multistep", "exp",    "inv",
                                          "poly",  "sigmoid", "cosine",    "linear", "plateau"};
  const std::string& policy = settings.lr_policy();
  if (std::ranges::find(known, policy) == known.end()) {
    throw ConfigError("lr_policy is \"{}\", but must be one of {}.{}", policy,
                      fmt::join(known, ", "), DidYouMean(policy, known));
  }
  const auto require = [&](bool holds, std::string_view what) {
    if (!holds) throw ConfigError("lr_policy \"{}\" needs {}", policy, what);
  };
  require(std::isfinite(settings.base_lr()), "a finite base_lr");
  if (policy == "step") require(settings.stepsize() > 0, "a stepsize above 0");
  if (policy == "poly" || policy == "cosine" || policy == "linear")
    require(settings.max_iter() > 0, "a max_iter above 0");
  if (policy == "plateau") {
    require(settings.has_plateau_patience() == settings.plateau_winsize().empty(),
            "either plateau_patience or plateau_winsize");
    require(settings.gamma() > 0 && settings.gamma() < 1, "a gamma above 0 and below 1");
  }
  const bool reads_power = policy == "poly" || policy == "inv";
  if (reads_power) require(settings.has_power(), "a power");
  // The default of 0 would silently end learning at the first change of rate, or never change it.
  const bool is_curve = policy == "exp" || policy == "inv" || policy == "sigmoid";
  if (is_curve || Schedule(settings).StepsBy(settings.max_iter() - 1) > 0) {
    require(settings.has_gamma(), "a gamma");
  }
  const bool is_geometric = policy == "step" || policy == "multistep" || policy == "exp";
  if (is_geometric) require(settings.gamma() >= 0, "a gamma of at least 0");

  const auto refuse = [&](bool is_idle, std::string_view field, std::string_view readers) {
    if (!is_idle) return;
    throw ConfigError("{} has no effect with lr_policy \"{}\". Remove it, or choose {}", field,
                      policy, readers);
  };
  refuse(settings.stepsize() != 0 && policy != "step" && policy != "sigmoid", "stepsize",
         R"("step" or "sigmoid")");
  refuse(!settings.stepvalue().empty() && policy != "multistep", "stepvalue", R"("multistep")");
  const bool reads_gamma = is_curve || is_geometric || policy == "plateau";
  refuse(settings.gamma() != 0 && !reads_gamma, "gamma", R"("step", "multistep" or "exp")");
  refuse(settings.power() != 0 && !reads_power, "power", R"("poly" or "inv")");
  refuse(settings.has_plateau_patience() && policy != "plateau", "plateau_patience",
         R"("plateau")");
  refuse(!settings.plateau_winsize().empty() && policy != "plateau", "plateau_winsize",
         R"("plateau")");
  refuse(settings.min_lr() != 0 && policy == "fixed", "min_lr", "one that falls");
}

Schedule::Schedule(const SolverParameter& settings)
    : settings_(settings), steps_(settings.stepvalue().begin(), settings.stepvalue().end()) {
  std::ranges::sort(steps_);
  std::int64_t earliest = 0;
  for (std::int64_t& step : steps_) {
    step = std::max(step, earliest);
    earliest = step + 1;
  }
}

double Schedule::Rate(int iteration) const {
  if (state_.has_imposed_rate()) return state_.imposed_rate();
  if (iteration < settings_.warmup_iter()) {
    return std::lerp(double{settings_.warmup_start_lr()}, double{settings_.base_lr()},
                     1.0 * iteration / settings_.warmup_iter());
  }
  const double rate = RateOfPolicy(iteration);
  return settings_.has_min_lr() ? std::max<double>(rate, settings_.min_lr()) : rate;
}

double Schedule::RateOfPolicy(int iteration) const {
  const std::string& policy = settings_.lr_policy();
  const double base = settings_.base_lr();
  const double gamma = settings_.gamma();
  const double power = settings_.power();
  const double i = iteration;
  if (policy == "step" || policy == "multistep" || policy == "plateau") {
    return base * std::pow(gamma, StepsBy(iteration));
  }
  if (policy == "cosine" || policy == "linear") {
    const int span = std::max(1, settings_.max_iter() - settings_.warmup_iter());
    const double done = std::min(1.0, (i - settings_.warmup_iter()) / span);
    const double left = policy == "linear" ? 1 - done : (1 + std::cos(std::numbers::pi * done)) / 2;
    return std::lerp(double{settings_.min_lr()}, base, left);
  }
  if (policy == "exp") return base * std::pow(gamma, i);
  if (policy == "inv") return base * std::pow(1 + gamma * i, -power);
  if (policy == "poly") return base * std::pow(std::max(0.0, 1 - i / settings_.max_iter()), power);
  if (policy == "sigmoid") return base / (1 + std::exp(-gamma * (i - settings_.stepsize())));
  return base;
}

int Schedule::StepsBy(int iteration) const {
  if (settings_.lr_policy() == "plateau") return state_.plateaus();
  if (settings_.lr_policy() == "step") return std::max(iteration, 0) / settings_.stepsize();
  return static_cast<int>(std::ranges::upper_bound(steps_, iteration) - steps_.begin());
}

void Schedule::Impose(std::optional<double> rate) {
  if (!rate) return state_.clear_imposed_rate();
  if (!std::isfinite(*rate) || *rate < 0) {
    throw ConfigError("a learning rate must be finite and at least 0, and {:g} is not", *rate);
  }
  state_.set_imposed_rate(*rate);
}

void Schedule::ObserveLoss(int iteration, double smoothed) {
  if (iteration < settings_.warmup_iter()) return;
  const int plateaus = state_.plateaus();
  if (!state_.has_least_loss() || smoothed < state_.least_loss()) {
    state_.set_least_loss(smoothed);
    state_.set_window_start(iteration);
  } else if (plateaus < settings_.plateau_winsize_size() &&
             iteration - state_.window_start() >= settings_.plateau_winsize(plateaus)) {
    state_.set_plateaus(plateaus + 1);
    state_.set_window_start(iteration);
  }
}

void Schedule::ObserveTest(bool has_improved) {
  if (!settings_.has_plateau_patience()) return;
  state_.set_stale_tests(has_improved ? 0 : state_.stale_tests() + 1);
  if (state_.stale_tests() <= settings_.plateau_patience()) return;
  state_.set_plateaus(state_.plateaus() + 1);
  state_.set_stale_tests(0);
}

void Schedule::Save(SolverState& state) const {
  if (state_.ByteSizeLong() > 0) *state.mutable_schedule() = state_;
}

}  // namespace caffe
