#include "caffe/verify/report.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <thread>

#include "caffe/base/error.hpp"
#include "caffe/base/progress_bar.hpp"
#include "caffe/config.hpp"
#include "caffe/settings.hpp"
#include "caffe/tuning/gpu_family.hpp"
#include "caffe/verify/checks.hpp"

namespace caffe::verify {
namespace {

std::string HeadingOfReport(const DeviceInfo& device) {
  return fmt::format(
      "Doppio {}\nDevice {}: {}\n{}, driver {}, {}\n"
      "{} compute units, groups of {}, {} KiB of local memory{}; defaults for {}\n\n",
      CAFFE_VERSION_STRING, device.number, device.name, device.platform, device.driver,
      device.opencl_version, device.compute_units, device.max_group_size, device.local_bytes >> 10,
      device.ptx_arch > 0 ? fmt::format(", sm_{}", device.ptx_arch) : "",
      tuning::DescribeDefaults(device));
}

/// An error is a finding too, and so is a check that could not finish.
std::optional<Finding> RunDeviceCheck(const DeviceCheck& check, const Context& ctx) {
  try {
    std::optional<Finding> finding = check.run(ctx);
    if (finding && finding->failure.empty()) finding->failure = finding->omission;
    return finding;
  } catch (const Error& error) {
    return Finding{.failure = error.what()};
  }
}

std::string TitleOfCheck(const DeviceCheck& check, const Context& ctx) {
  return fmt::format("{}, {}: {}", PrecisionOfContext(ctx), check.group, check.name);
}

/// Each check's finding in each context. Nearly all of the time goes into building programs, so on
/// a GPU several checks run side by side.
std::vector<std::optional<Finding>> RunDeviceChecks(const std::vector<DeviceCheck>& checks,
                                                    const std::vector<Context>& contexts) {
  constexpr unsigned kMostThreads = 12;
  const DeviceInfo& device = contexts.at(0).device_info();
  const size_t columns = contexts.size();
  std::vector<std::optional<Finding>> findings(checks.size() * columns);
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    Caffe::set_mode(Caffe::GPU);  // Or it would follow the other threads' changes.
    for (size_t i = next++; i < findings.size(); i = next++) {
      findings[i] = RunDeviceCheck(checks[i / columns], contexts[i % columns]);
    }
  };
  // Oclgrind calls itself a GPU, and is not thread-safe.
  const bool is_alone = !device.is_gpu || device.platform == "Oclgrind";
  std::vector<std::future<void>> workers(
      is_alone ? 1 : std::clamp(std::thread::hardware_concurrency(), 1U, kMostThreads));
  for (std::future<void>& worker : workers) worker = std::async(std::launch::async, work);
  ProgressBar bar;
  for (std::future<void>& worker : workers) {
    while (worker.wait_for(std::chrono::milliseconds(200)) != std::future_status::ready) {
      if (findings.empty()) continue;
      const size_t latest = std::clamp<size_t>(next, 1, findings.size()) - 1;
      bar.Show(static_cast<double>(latest) / static_cast<double>(findings.size()),
               TitleOfCheck(checks[latest / columns], contexts[latest % columns]));
    }
    worker.get();
  }
  return findings;
}

/// The findings of a group of checks in one precision.
class ReportCell {
 public:
  void Add(const Finding& finding) {
    error_ = std::max(error_.value_or(0), finding.error);
    if (!finding.failure.empty()) ++failures_;
  }

  std::string ToString() const {
    if (failures_ > 0) return fmt::format("{} FAIL", failures_);
    if (!error_) return "-";
    return *error_ == 0 ? "0" : fmt::format("{:.0e}", *error_);
  }

 private:
  std::optional<double> error_;
  int failures_ = 0;
};

struct ReportRow {
  std::string group;
  std::vector<ReportCell> cells;
};

std::string TableOfErrors(const std::vector<Context>& contexts,
                          const std::vector<ReportRow>& rows) {
  std::string text = fmt::format("{:<28}", "largest error");
  for (const Context& ctx : contexts) text += fmt::format("{:>9}", PrecisionOfContext(ctx));
  for (const ReportRow& row : rows) {
    text += fmt::format("\n{:<28}", row.group);
    for (const ReportCell& cell : row.cells) text += fmt::format("{:>9}", cell.ToString());
  }
  return text + "\n\n";
}

std::string ListOfFailures(const std::vector<std::string>& failures) {
  constexpr size_t kMostListed = 12;
  std::string text;
  for (size_t i = 0; i < std::min(failures.size(), kMostListed); ++i) text += failures[i] + "\n";
  if (failures.size() > kMostListed) {
    text += fmt::format("... and {} more, which -only and -precision can pick out.\n",
                        failures.size() - kMostListed);
  }
  return text;
}

}  // namespace

std::vector<Context> ContextsToVerify(Device& device) {
  std::vector<Context> contexts;
  for (const Precision precision :
       {Precision::kFp32, Precision::kTf32, Precision::kBf16, Precision::kFp16}) {
    if (precision == Precision::kTf32 && device.info().ptx_arch < 80) continue;
    contexts.emplace_back(&device, DataType::kFloat, precision);
  }
  if (device.info().has_double) contexts.emplace_back(&device, DataType::kDouble);
  return contexts;
}

std::string_view PrecisionOfContext(const Context& ctx) {
  return ctx.real_type() == DataType::kDouble ? "double" : PrecisionName(ctx.precision());
}

Verdict VerifyDevice(const std::vector<Context>& contexts, std::string_view filter) {
  std::vector<DeviceCheck> checks = AllDeviceChecks();
  std::erase_if(checks, [&](const DeviceCheck& check) {
    return (check.group + " " + check.name).find(filter) == std::string::npos;
  });
  std::vector<ReportRow> rows;
  std::vector<std::string> failures;
  int count = 0;
  const std::vector<std::optional<Finding>> findings = RunDeviceChecks(checks, contexts);
  auto next_finding = findings.begin();
  for (const DeviceCheck& check : checks) {
    if (rows.empty() || rows.back().group != check.group) {
      rows.push_back({check.group, std::vector<ReportCell>(contexts.size())});
    }
    for (size_t i = 0; i < contexts.size(); ++i) {
      const std::optional<Finding>& finding = *next_finding++;
      if (!finding) continue;
      ++count;
      rows.back().cells[i].Add(*finding);
      if (finding->failure.empty()) continue;
      failures.push_back(
          fmt::format("{}\n    {:.400}", TitleOfCheck(check, contexts[i]), finding->failure));
    }
  }
  if (count == 0) {
    throw ConfigError(
        "no check that applies to this device has \"{}\" in its name. Give a layer type, an engine "
        "or a solver type, or one of layers, fusion, int8 and solvers.",
        filter);
  }
  const std::string summary =
      failures.empty() ? fmt::format("PASSED: all {} checks.\n", count)
                       : fmt::format("FAILED: {} of {} checks.\n", failures.size(), count);
  return {HeadingOfReport(contexts.at(0).device_info()) + TableOfErrors(contexts, rows) +
              ListOfFailures(failures) + summary,
          failures.empty()};
}

Verdict VerifyNet(const NetMaker& make_net, const Context& ctx) {
  ProgressBar bar;
  const Finding finding = CompareNetWithHost(
      make_net, ctx, [&](double fraction, std::string_view next) { bar.Show(fraction, next); });
  std::string text = HeadingOfReport(ctx.device_info());
  if (!finding.omission.empty()) text += finding.omission + "\n";
  const std::string setting =
      fmt::format("{}, with the {} engine", PrecisionOfContext(ctx), EngineName(ctx.engine));
  if (!finding.failure.empty()) {
    return {text +
            fmt::format("FAILED in {}. The first difference:\n{}.\n", setting, finding.failure)};
  }
  return {text + fmt::format("PASSED in {}: no layer is off by more than {:.1e}.\n", setting,
                             finding.error),
          true};
}

}  // namespace caffe::verify
