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
  // The default of 0 would silently end learning at the first change of rate.
  const int last = settings.max_iter() - 1;
  const bool applies_gamma = policy == "exp" || Schedule(settings).StepIn(last) > 0;
  if (applies_gamma) require(settings.has_gamma(), "a gamma");
}

double Schedule::Rate(int iteration) const {
  const std::string& policy = settings_.lr_policy();
  const double base = settings_.base_lr();
  const double gamma = settings_.gamma();
  const double power = settings_.power();
  const double i = iteration;
  if (policy == "step" || policy == "multistep") return base * std::pow(gamma, StepIn(iteration));
  if (policy == "exp") return base * std::pow(gamma, i);
  if (policy == "inv") return base * std::pow(1 + gamma * i, -power);
  if (policy == "poly") return base * std::pow(std::max(0.0, 1 - i / settings_.max_iter()), power);
  if (policy == "sigmoid") return base / (1 + std::exp(-gamma * (i - settings_.stepsize())));
  return base;
}

int Schedule::StepIn(int iteration) const {
  if (settings_.lr_policy() == "step") return iteration / settings_.stepsize();
  const bool passes_a_value = settings_.lr_policy() == "multistep" &&
                              step_ < settings_.stepvalue_size() &&
                              iteration >= settings_.stepvalue(step_);
  return passes_a_value ? step_ + 1 : step_;
}

}  // namespace caffe
