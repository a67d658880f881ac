// Runs comparisons with a progress bar, and words their results for a bug report.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "caffe/verify/net_comparison.hpp"

namespace caffe::verify {

struct Verdict {
  std::string text;
  bool passed = false;
};

/// One for each precision that the device has: fp32, tf32 where it differs, bf16, fp16 and double.
std::vector<Context> ContextsToVerify(Device& device);
/// "fp32", "tf32", "bf16", "fp16" or "double".
std::string_view PrecisionOfContext(const Context& ctx);

/// Runs, in each context, the checks whose group or name contains `filter`.
/// Throws ConfigError if there are none.
Verdict VerifyDevice(const std::vector<Context>& contexts, std::string_view filter);

/// Runs CompareNetWithHost. The text names the first difference, if there is one.
Verdict VerifyNet(const NetMaker& make_net, const Context& ctx);

}  // namespace caffe::verify
