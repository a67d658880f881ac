#include "time_report.hpp"

#include <fmt/ranges.h>
#include <glog/logging.h>
#include <google/protobuf/struct.pb.h>
#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "caffe/base/error.hpp"
#include "caffe/base/text_escapes.hpp"

namespace caffe::tools {
namespace {

using google::protobuf::Struct;

/// What a step did in one direction, or a kernel in a whole pass.
struct Cost {
  double ms = 0;
  int launches = 0;
  double flops = 0;
  std::vector<std::string> algorithms;

  void Add(const TracedLaunch& launch) {
    ms += static_cast<double>(launch.end_ns - launch.start_ns) / 1e6;
    ++launches;
  }

  std::string Milliseconds() const { return launches > 0 ? fmt::format("{:.3f}", ms) : ""; }

  std::string Columns() const {
    const std::string rate = flops > 0 && ms > 0 ? fmt::format("{:.0f}", flops / ms / 1e6) : "";
    return fmt::format("{:>12}{:>9}", Milliseconds(), rate);
  }
};

using Costs = std::map<std::string, Cost>;

std::array<std::pair<const char*, const TracedPart*>, 3> NamedParts(const TracedPass& pass) {
  return {{{"forward", &pass.forward}, {"backward", &pass.backward}, {"update", &pass.update}}};
}

void AddCostsByScope(const TracedPart& part, Costs& costs) {
  for (const TracedLaunch& launch : part.launches) costs[launch.scope].Add(launch);
  for (const WorkNote& note : part.notes) {
    costs[note.scope].flops += note.flops;
    costs[note.scope].algorithms.push_back(note.algorithm);
  }
}

Cost TotalOf(const Costs& costs) {
  Cost total;
  for (const auto& [name, cost] : costs) {
    total.ms += cost.ms;
    total.launches += cost.launches;
    total.flops += cost.flops;
  }
  return total;
}

void PrintStepTable(const Measurement& measurement) {
  Costs forward;
  Costs backward;
  AddCostsByScope(measurement.trace.forward, forward);
  AddCostsByScope(measurement.trace.backward, backward);
  AddCostsByScope(measurement.trace.update, backward);
  Costs host;
  for (const TracedLaunch& span : measurement.host_spans) host[span.scope].Add(span);
  const bool has_host_column = !host.empty();
  const auto host_column = [&](const Cost& cost) {
    return has_host_column ? fmt::format("{:>10}", cost.Milliseconds()) : "";
  };

  // The plan's steps, then whatever else took time, such as the update.
  std::vector<std::string> rows;
  std::set<std::string> listed;
  size_t width = std::string_view("total").size();
  const auto list = [&](const std::string& name) {
    if (listed.insert(name).second) rows.push_back(name);
    width = std::max(width, AsField(name).size());
  };
  std::ranges::for_each(measurement.steps, list);
  for (const Costs* costs : {&forward, &backward}) {
    for (const auto& [name, cost] : *costs) list(name);
  }

  fmt::print("{:<{}}{:>12}{:>9}{:>12}{:>9}{}  algorithms\n", "step", width, "forward ms", "GFLOP/s",
             "backward ms", "GFLOP/s", has_host_column ? "   host ms" : "");
  for (const std::string& name : rows) {
    const Cost& there = forward[name];
    const Cost& back = backward[name];
    if (there.launches + back.launches + host[name].launches == 0) continue;
    fmt::print("{:<{}}{}{}{}  {}{}{}\n", AsField(name), width, there.Columns(), back.Columns(),
               host_column(host[name]), fmt::join(there.algorithms, ", "),
               back.algorithms.empty() ? "" : " | ", fmt::join(back.algorithms, ", "));
  }
  fmt::print("{:<{}}{}{}{}\n\n", "total", width, TotalOf(forward).Columns(),
             TotalOf(backward).Columns(), host_column(TotalOf(host)));
}

void PrintKernelTable(const TracedPass& pass) {
  Costs costs;
  for (const auto& [name, part] : NamedParts(pass)) {
    for (const TracedLaunch& launch : part->launches) costs[launch.kernel].Add(launch);
  }
  std::vector<std::pair<std::string, Cost>> rows(costs.begin(), costs.end());
  std::ranges::stable_sort(rows, std::greater(), [](const auto& row) { return row.second.ms; });
  const Cost total = TotalOf(costs);
  rows.emplace_back("total", total);

  fmt::print("{:>10}{:>8}{:>10}  kernel\n", "ms", "share", "launches");
  for (const auto& [kernel, cost] : rows) {
    fmt::print("{:>10.3f}{:>7.1f}%{:>10}  {}\n", cost.ms,
               total.ms > 0 ? 100 * cost.ms / total.ms : 0, cost.launches, kernel);
  }
  fmt::print("\n");
}

void Set(Struct& object, const std::string& key, std::string_view text) {
  (*object.mutable_fields())[key].set_string_value(AsUtf8(text));
}

void Set(Struct& object, const std::string& key, std::optional<double> number) {
  google::protobuf::Value& value = (*object.mutable_fields())[key];
  if (number) {
    value.set_number_value(*number);
  } else {
    value.set_null_value(google::protobuf::NULL_VALUE);
  }
}

std::string JsonOf(const Struct& object) {
  std::string json;
  const auto status = google::protobuf::util::MessageToJsonString(object, &json);
  if (!status.ok()) throw ConfigError("the result has no JSON form: {}", status.ToString());
  return json + '\n';
}

}  // namespace

void PrintTables(const Measurement& measurement) {
  PrintStepTable(measurement);
  if (measurement.enqueue_ms) PrintKernelTable(measurement.trace);
  std::fflush(stdout);
}

void LogSummary(const Measurement& measurement) {
  const auto log = [](std::string_view what, double ms) {
    LOG(INFO) << fmt::format("{}: {:.3f} ms.", what, ms);
  };
  log("Average Forward pass", measurement.forward_ms);
  if (const std::optional<double> both = measurement.forward_backward_ms) {
    log("Average Backward pass", std::max(0.0, *both - measurement.forward_ms));
    log("Average Forward-Backward", *both);
  }
  if (measurement.step_ms) log("Average step, with the SGD update", *measurement.step_ms);
  if (measurement.enqueue_ms) {
    log(measurement.step_ms ? "Host time to enqueue a step" : "Host time to enqueue a pass",
        *measurement.enqueue_ms);
    LOG(INFO) << "Peak device memory: "
              << CeilDiv(measurement.statistics.peak_reserved_bytes, 1 << 20) << " MiB.";
  }
}

std::string SummaryJson(const Measurement& measurement) {
  Struct summary;
  Set(summary, "net", measurement.net);
  Set(summary, "device", measurement.device);
  Set(summary, "precision", PrecisionName(measurement.precision));
  Set(summary, "phase", measurement.step_ms ? "TRAIN" : "TEST");
  Set(summary, "iterations", measurement.iterations);
  Set(summary, "forward_ms", measurement.forward_ms);
  Set(summary, "forward_backward_ms", measurement.forward_backward_ms);
  Set(summary, "step_ms", measurement.step_ms);
  Set(summary, "enqueue_ms", measurement.enqueue_ms);
  Set(summary, "peak_device_bytes",
      static_cast<double>(measurement.statistics.peak_reserved_bytes));
  Set(summary, "programs_compiled", static_cast<double>(measurement.statistics.programs_compiled));
  Set(summary, "programs_loaded", static_cast<double>(measurement.statistics.programs_loaded));
  return JsonOf(summary);
}

std::string TimelineJson(const Measurement& measurement) {
  Struct timeline;
  auto& events = *(*timeline.mutable_fields())["traceEvents"].mutable_list_value();
  std::optional<std::uint64_t> origin;
  for (const auto& [direction, part] : NamedParts(measurement.trace)) {
    for (const TracedLaunch& launch : part->launches) {
      if (!origin) origin = launch.start_ns;
      Struct& event = *events.add_values()->mutable_struct_value();
      Set(event, "name", launch.kernel.empty() ? launch.scope : launch.kernel);
      Set(event, "cat", direction);
      Set(event, "ph", "X");
      Set(event, "pid", 1);
      Set(event, "tid", 1);
      Set(event, "ts", static_cast<double>(launch.start_ns - *origin) / 1e3);
      Set(event, "dur", static_cast<double>(launch.end_ns - launch.start_ns) / 1e3);
      Set(*(*event.mutable_fields())["args"].mutable_struct_value(), "step", launch.scope);
    }
  }
  return JsonOf(timeline);
}

}  // namespace caffe::tools
