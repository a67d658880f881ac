// caffe summary
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "caffe/base/text_escapes.hpp"
#include "caffe/net/net_impl.hpp"
#include "command.hpp"
#include "device_flags.hpp"
#include "layer_load.hpp"
#include "outline.hpp"
#include "rehearsal.hpp"

DEFINE_bool(plan, false, "Lists the steps that a pass will run, instead of the layers.");

namespace caffe::tools {
namespace {

/// A layer's name, type and shapes, and then three figures.
using SummaryRow = std::array<std::string, 6>;
constexpr size_t kFirstFigure = 3;

std::string WithCommas(Index number) {
  std::string digits = std::to_string(number);
  for (auto at = std::ssize(digits) - 3; at > 0; at -= 3) digits.insert(at, 1, ',');
  return digits;
}

/// Three digits and a decimal prefix, as in "1.45 G".
std::string Abbreviated(double number, std::string_view unit) {
  constexpr std::array kPrefixes = {"", "k", "M", "G", "T", "P"};
  size_t prefix = 0;
  for (; number >= 999.5 && prefix + 1 < kPrefixes.size(); ++prefix) number /= 1000;
  return fmt::format("{:.3g} {}{}", number, kPrefixes[prefix], unit);
}

SummaryRow RowOf(std::string_view name, std::string_view type, std::string shapes,
                 const LayerLoad& load) {
  return {AsField(name),
          AsField(type),
          std::move(shapes),
          load.parameters > 0 ? WithCommas(load.parameters) : "",
          load.flops > 0 ? Abbreviated(load.flops, "") : "",
          load.output_bytes > 0 ? Abbreviated(static_cast<double>(load.output_bytes), "B") : ""};
}

/// The columns from `first_figure` on are aligned at the right.
void PrintAligned(const std::vector<SummaryRow>& rows, size_t first_figure) {
  std::array<size_t, std::tuple_size_v<SummaryRow>> widths{};
  for (const SummaryRow& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const SummaryRow& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      line += i < first_figure ? fmt::format("{:<{}}  ", row[i], widths[i])
                               : fmt::format("{:>{}}  ", row[i], widths[i]);
    }
    fmt::print("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

void PrintLayers(const NetParameter& model) {
  const std::unique_ptr<Net<float>> net = BuildOutline(model);
  const NetGraph& graph = net->impl().graph();

  std::vector<SummaryRow> rows = {{"layer", "type", "output", "parameters", "FLOPs", "memory"}};
  LayerLoad total;
  for (const Node& node : graph.nodes) {
    const LayerParameter& settings = node.layer->layer_param();
    if (settings.type() == "Split") continue;
    std::vector<std::string> shapes;
    for (const int top : node.top_ids) shapes.push_back(graph.blob(top).shape().ToString());
    const LayerLoad load = LoadOf(graph, node);
    rows.push_back(
        RowOf(settings.name(), settings.type(), fmt::to_string(fmt::join(shapes, ", ")), load));
    total.parameters += load.parameters;
    total.flops += load.flops;
    total.output_bytes += load.output_bytes;
  }
  rows.push_back(RowOf("total", "", "", total));
  PrintAligned(rows, kFirstFigure);
  fmt::print("\nOne forward pass in phase {}. The parameters take another {} in fp32.\n",
             Phase_Name(graph.phase),
             Abbreviated(static_cast<double>(total.parameters) * sizeof(float), "B"));
}

void PrintPlan(const NetParameter& model) {
  std::vector<SummaryRow> rows = {{"pass", "step", "result", "algorithm", "layers"}};
  for (const auto& [is_backward, layers, op, result, algorithms] : PlanOf(model)) {
    rows.push_back(
        {is_backward ? "backward" : "forward", AsField(op), result, algorithms, AsField(layers)});
  }
  PrintAligned(rows, std::tuple_size_v<SummaryRow>);
  fmt::print("\n");
}

void PrintPeak(const NetParameter& model) {
  const Context ctx = Context::Current(DataType::kFloat);
  try {
    fmt::print("A {} pass will hold {} in {}, on {}.\n",
               model.state().phase() == TRAIN ? "forward and backward" : "forward",
               Abbreviated(static_cast<double>(PeakBytesOf(model)), "B"),
               PrecisionName(ctx.on_host() ? Precision::kFp32 : ctx.precision()),
               ctx.on_host() ? "the CPU" : ctx.device_info().name);
  } catch (const Error& error) {
    fmt::print("What a pass will hold is not known: {}\n", error.what());
  }
}

void Summarize() {
  const NetParameter model = ReadOutline();
  if (!NamedDevices().empty() || IsFlagGiven("precision") || IsFlagGiven("engine")) ChooseDevice();
  FLAGS_plan ? PrintPlan(model) : PrintLayers(model);
  PrintPeak(model);
}

}  // namespace

Command SummaryCommand() {
  return {"summary",
          "Lists a net's layers with their shapes, parameters, FLOPs and memory, or its plan.",
          "-model FILE [-phase TEST] [-shape C,H,W] [-plan] [-gpu N]",
          {"model", "phase", "shape", "batch", "plan", "gpu", "precision", "engine", "level",
           "stage", "plugin"},
          Summarize,
          "caffe summary -model models/bvlc_alexnet/train_val.prototxt"};
}

}  // namespace caffe::tools
