#include "caffe/net/net_tuning.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "caffe/base/error.hpp"
#include "caffe/base/progress_bar.hpp"
#include "caffe/base/text_escapes.hpp"
#include "caffe/ops/conv/tuning/tuner.hpp"
#include "caffe/tuning/acceptance.hpp"
#include "caffe/tuning/gpu_family.hpp"
#include "caffe/tuning/store.hpp"

namespace caffe {
namespace {

using TuningSeconds = std::chrono::duration<double>;
using TaskRecords = std::vector<ops::ConvRecorder::Record>;

/// Passes change the parameters' diffs, and BatchNorm's statistics.
class SavedParameters {
 public:
  explicit SavedParameters(const NetGraph& graph) {
    for (Variable* param : graph.params.learnable) {
      for (Array* array : {&param->data(), &param->diff()}) {
        Array& copy = arrays_.emplace_back(array, Array(array->type())).second;
        copy.Reshape(array->shape());
        if (!array->is_zero()) copy.CopyFrom(Context::Host(array->type()), *array);
      }
    }
  }

  void Restore() const {
    for (const auto& [array, copy] : arrays_) {
      copy.is_zero() ? array->SetZero() : array->CopyFrom(Context::Host(array->type()), copy);
    }
  }

 private:
  std::vector<std::pair<Array*, Array>> arrays_;
};

void RunTuningPass(NetImpl& net, Context& ctx) {
  net.Forward(ctx);
  if (ctx.backward_follows) {
    net.ClearParamDiffs();
    net.Backward(ctx);
  }
  ctx.device()->Finish();
}

/// The milliseconds of the fastest pass. `after_first` is called once the kernels are built.
double TimeTuningPasses(NetImpl& net, Context& ctx, const std::function<void()>& after_first) {
  // The first passes are recorded, and the rest replayed.
  constexpr int kFewestPasses = 4;
  constexpr double kLeastSeconds = 0.25;
  const SavedParameters state(net.graph());
  net.ForgetChoices();
  double fastest = std::numeric_limits<double>::infinity();
  try {
    RunTuningPass(net, ctx);
    after_first();
    double total = 0;
    for (int pass = 0; pass < kFewestPasses || total < kLeastSeconds; ++pass) {
      const tuning::Clock::time_point start = tuning::Clock::now();
      RunTuningPass(net, ctx);
      const double seconds = TuningSeconds(tuning::Clock::now() - start).count();
      fastest = std::min(fastest, seconds);
      total += seconds;
    }
  } catch (...) {
    state.Restore();
    throw;
  }
  state.Restore();
  return fastest * 1e3;
}

/// Gives every task its likeliest candidates before any gets the rest, the largest tasks first, so
/// that a short budget goes where most is to be gained.
void SearchInRounds(Device& device, const TaskRecords& records, double seconds,
                    const std::function<void()>& poll, std::vector<TuningReport::Row>& rows) {
  constexpr Index kDepths[] = {10, std::numeric_limits<Index>::max()};
  std::vector<size_t> order(records.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) {
    return records[i].task.problem.flops() * records[i].uses;
  });

  const tuning::Clock::time_point start = tuning::Clock::now();
  const tuning::Clock::time_point deadline =
      start + std::chrono::duration_cast<tuning::Clock::duration>(TuningSeconds(seconds));
  const auto turns = static_cast<double>(std::size(kDepths) * order.size());
  double turn = 0;
  ProgressBar bar;
  for (const Index depth : kDepths) {
    for (const size_t i : order) {
      TuningReport::Row& row = rows[i];
      const auto report = [&](Index /*next*/) {
        if (poll) poll();
        const double spent = TuningSeconds(tuning::Clock::now() - start).count() / seconds;
        bar.Show(std::max(turn / turns, spent), row.layer + ": " + row.task);
      };
      const Index searched = row.result ? row.result->searched : 0;
      if (tuning::Clock::now() < deadline && !(row.result && row.result->is_complete())) {
        row.result = ops::TuneConvolution(device, records[i].task, {deadline, depth, report});
      }
      row.was_searched = row.was_searched || (row.result && row.result->searched != searched);
      ++turn;
    }
  }
}

/// Of the choices that this run has made, takes back those that slow the whole pass.
void RevokeWhatSlowsThePass(NetImpl& net, Context& ctx, const TaskRecords& records,
                            std::vector<TuningReport::Row>& rows) {
  struct Change {
    TuningReport::Row* row;
    tuning::Result on;
    tuning::Result off;
  };
  std::vector<Change> changes;
  for (size_t i = 0; i < rows.size(); ++i) {
    const std::optional<tuning::Result>& found = rows[i].result;
    // A choice that replaces a wrong one stays, whatever it costs.
    if (!rows[i].was_searched || !found || found->untuned_microseconds == 0) continue;
    tuning::Result untuned = ops::WithUntunedChoice(*ctx.device(), records[i].task, *found);
    if (untuned.choice != found->choice) changes.push_back({&rows[i], *found, std::move(untuned)});
  }
  const auto set = [&](size_t i, bool is_on) {
    changes[i].row->result = is_on ? changes[i].on : changes[i].off;
    tuning::StoreResult(*changes[i].row->result);
  };
  tuning::KeepChangesThatHelp(changes.size(), set,
                              [&] { return TimeTuningPasses(net, ctx, [] {}); });
}

std::string TuningRowText(const TuningReport::Row& row, size_t layer_width, size_t task_width) {
  std::string text =
      fmt::format("{:<{}}  {:<{}}  {:>4}", row.layer, layer_width, row.task, task_width, row.uses);
  if (!row.result) return text + "  not tuned\n";
  const tuning::Result& result = *row.result;
  return text + fmt::format("{:>11.1f}{:>11.1f}{:>10}  {}\n", result.untuned_microseconds,
                            result.tuned_microseconds,
                            fmt::format("{}/{}", result.searched, result.candidates),
                            result.choice.ToString());
}

}  // namespace

std::string TuningReport::ToString() const {
  size_t layer_width = std::string_view("layer").size();
  size_t task_width = std::string_view("problem").size();
  int unfinished = 0;
  for (const Row& row : rows) {
    layer_width = std::max(layer_width, row.layer.size());
    task_width = std::max(task_width, row.task.size());
    if (!row.result || !row.result->is_complete()) ++unfinished;
  }
  std::string text =
      fmt::format("{}\n\n{:<{}}  {:<{}}  uses  before us   after us  searched  choice\n", device,
                  "layer", layer_width, "problem", task_width);
  for (const Row& row : rows) text += TuningRowText(row, layer_width, task_width);
  text += fmt::format("\nSearched {} of {} problems in this run. The results are in {}.\n",
                      std::ranges::count(rows, true, &Row::was_searched), rows.size(), folder);
  if (unfinished > 0) {
    text += fmt::format("{} are unfinished: another run goes on from here.\n", unfinished);
  }
  return text + fmt::format("{}: {:.3f} ms before, {:.3f} ms after ({:.2f}x)\n",
                            includes_backward ? "Forward and backward" : "Forward", untuned_ms,
                            tuned_ms, untuned_ms / tuned_ms);
}

TuningReport TuneNet(NetImpl& net, Context ctx, double seconds, const std::function<void()>& poll) {
  constexpr double kLongestBudget = 1e8;
  if (ctx.on_host()) {
    throw ConfigError("tuning needs an OpenCL device: CPU mode has nothing to tune. Set GPU mode.");
  }
  if (!(seconds > 0)) {
    throw ConfigError("the time for tuning is {} seconds, but must be more than 0", seconds);
  }
  ctx.backward_follows = net.graph().phase == TRAIN;
  const DeviceInfo& device = ctx.device_info();
  TuningReport report{.device = fmt::format("{}, with the defaults for {}", device.name,
                                            tuning::DescribeDefaults(device)),
                      .folder = tuning::WritableResultFolder(),
                      .includes_backward = ctx.backward_follows};

  TaskRecords records;
  {
    const ops::ConvRecorder recorder;
    report.untuned_ms = TimeTuningPasses(net, ctx, [&] { records = recorder.records(); });
  }
  for (const auto& [task, scope, uses] : records) {
    report.rows.push_back({AsField(scope), task.ToString(), uses,
                           ops::TuneConvolution(*ctx.device(), task, {.depth = 0})});
  }
  SearchInRounds(*ctx.device(), records, std::min(seconds, kLongestBudget), poll, report.rows);
  RevokeWhatSlowsThePass(net, ctx, records, report.rows);
  tuning::ReloadResults();
  report.tuned_ms = TimeTuningPasses(net, ctx, [] {});
  return report;
}

}  // namespace caffe
