#include "caffe/solver/schedule.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "caffe/base/error.hpp"
#include "caffe/base/suggest.hpp"

namespace caffe {

void Schedule::Check(const SolverParameter& settings) {
  const std::vector<std::string> known = {"fixed", "step", "multistep", "exp",
                                          "inv",   "poly", "sigmoid"};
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
  if (policy == "poly") require(settings.max_iter() > 0, "a max_iter above 0");
  const bool reads_power = policy == "poly" || policy == "inv";
  if (reads_power) require(settings.has_power(), "a power");
  // The default of 0 would silently end learning at the first change of rate, or never change it.
  const bool is_curve = policy == "exp" || policy == "inv" || policy == "sigmoid";
  if (is_curve || Schedule(settings).StepsBy(settings.max_iter() - 1) > 0) {
    require(settings.has_gamma(), "a gamma");
  }
  const bool is_geometric = policy == "step" || policy == "multistep" || policy == "exp";
  if (is_geometric) require(settings.gamma() >= 0, "a gamma of at least 0");

  // A gamma alone asks for no change of rate, and published solvers keep one under any policy.
  const auto refuse = [&](bool is_idle, std::string_view field, std::string_view readers) {
    if (!is_idle) return;
    throw ConfigError("{} has no effect with lr_policy \"{}\". Remove it, or choose {}", field,
                      policy, readers);
  };
  refuse(settings.stepsize() != 0 && policy != "step" && policy != "sigmoid", "stepsize",
         R"("step" or "sigmoid")");
  refuse(!settings.stepvalue().empty() && policy != "multistep", "stepvalue", R"("multistep")");
  refuse(settings.power() != 0 && !reads_power, "power", R"("poly" or "inv")");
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
  const std::string& policy = settings_.lr_policy();
  const double base = settings_.base_lr();
  const double gamma = settings_.gamma();
  const double power = settings_.power();
  const double i = iteration;
  if (policy == "step" || policy == "multistep") return base * std::pow(gamma, StepsBy(iteration));
  if (policy == "exp") return base * std::pow(gamma, i);
  if (policy == "inv") return base * std::pow(1 + gamma * i, -power);
  if (policy == "poly") return base * std::pow(std::max(0.0, 1 - i / settings_.max_iter()), power);
  if (policy == "sigmoid") return base / (1 + std::exp(-gamma * (i - settings_.stepsize())));
  return base;
}

int Schedule::StepsBy(int iteration) const {
  if (settings_.lr_policy() == "step") return std::max(iteration, 0) / settings_.stepsize();
  return static_cast<int>(std::ranges::upper_bound(steps_, iteration) - steps_.begin());
}

}  // namespace caffe
