#include "caffe/ops/loss/labels.hpp"

#include <fmt/format.h>

#include <cmath>
#include <cstdint>

namespace caffe::ops {
namespace {

/// `label_rule_t` in labels.clh.
struct DeviceLabelRule {
  std::int32_t classes, has_ignored, ignored;
};

}  // namespace

bool Labels::Ignores(double label) const { return ignored && std::trunc(label) == *ignored; }

Index Labels::ClassOf(double label) const {
  const bool in_range = label > -1 && std::trunc(label) < static_cast<double>(classes);
  return in_range && !Ignores(label) ? static_cast<Index>(label) : kNone;
}

Index Labels::CheckedClassOf(double label, const Fault& fault) const {
  const Index found = ClassOf(label);
  if (found == kNone && !Ignores(label)) fault.Raise(label);
  return found;
}

Fault Labels::OutOfRange(const Context& ctx) const {
  return ctx.DeclareFault(
      fmt::format("label {{}} is not in [0, {0}), the range for {0} classes. Number the classes "
                  "from 0, and give the scores one entry for each.",
                  classes));
}

void Labels::Bind(Arguments& arguments) const {
  In(values).Bind(arguments);
  arguments.AddPlain(
      DeviceLabelRule{static_cast<std::int32_t>(classes), ignored ? 1 : 0, ignored.value_or(0)});
}

}  // namespace caffe::ops
