// SolverImpl: tests, displays, and what listeners hear of them.
#include <glog/logging.h>

#include <utility>

#include "caffe/net/trained_weights.hpp"
#include "caffe/solver/parameter_checks.hpp"
#include "caffe/solver/scores.hpp"
#include "caffe/solver/solver_impl.hpp"

namespace caffe {
namespace {

void LogNetOutputs(std::string_view net_kind, const std::vector<Score>& scores) {
  for (size_t i = 0; i < scores.size(); ++i) {
    LOG(INFO) << fmt::format("    {} net output #{}: {}", net_kind, i, scores[i].ToString());
  }
}

}  // namespace

void SolverImpl::Display(const Context& ctx) {
  TrainingReport report{.iteration = iteration_,
                        .loss = rank_group_.MeanOf(losses_.smoothed()),
                        .outputs = rank_group_.MeanOf(ReadScores(training_net().graph())),
                        .learning_rate = learning_rate()};
  if (!is_root()) return;
  const auto now = std::chrono::steady_clock::now();
  const double seconds =
      std::chrono::duration<double>(now - std::exchange(timed_from_, now).value_or(now)).count();
  const int iterations = iteration_ - std::exchange(timed_from_iteration_, iteration_);
  for (TrainingListener* listener : listeners_) listener->BeforeDisplay();
  LOG(INFO) << fmt::format("Iteration {} ({:g} iter/s, {:.3f}s/{} iters), loss = {:g}", iteration_,
                           iterations > 0 ? iterations / seconds : 0, seconds,
                           iterations > 0 ? iterations : settings_.display(), report.loss);
  LogNetOutputs("Train", report.outputs);
  LOG(INFO) << fmt::format("Iteration {}, lr = {:g}", iteration_, learning_rate());
  if (ctx.precision() == Precision::kFp16) {
    LOG(INFO) << fmt::format("    Loss scale: {:g}", optimizer_.loss_scale());
  }
  if (iterations > 0) {
    report.images_per_second = static_cast<double>(iterations * samples_per_iteration()) / seconds;
  }
  Report(report);
}

void SolverImpl::TestNow() {
  rank_group_.Guard([&] {
    was_stopped_ = false;
    TestAll(CurrentContext());
    before_tests_.clear();
  });
}

void SolverImpl::TestAll(const Context& ctx) {
  GatherAtRoot();
  before_tests_.clear();
  for (int index = 0; is_root() && index + 1 < std::ssize(nets_) && !was_stopped_; ++index) {
    before_tests_.emplace_back(nets_[1 + index]->graph());
    rank_group_.Attempt([&] { Test(ctx, index); });
  }
  was_stopped_ = rank_group_.Agree(was_stopped_ ? SolverAction::STOP : SolverAction::NONE) ==
                 SolverAction::STOP;
  // Whatever goes on from here begins with these tests again.
  if (was_stopped_) RewindTestNets();
  if (!MonitorsTests(settings_)) return;
  SolverState judged;
  monitor_.Save(judged);
  schedule_.Save(judged);
  judged = rank_group_.FromRoot(std::move(judged));
  monitor_.Restore(judged);
  schedule_.Restore(judged);
}

void SolverImpl::Test(const Context& ctx, int index) {
  LOG(INFO) << fmt::format("Iteration {}, Testing net (#{})", iteration_, index);
  NetImpl& net = *nets_[1 + index];
  ShareWeights(training_net().graph(), net.graph());
  optimizer_.average().ShareWith(net.graph());
  Evaluation evaluation(net, ParseApVersion(settings_.ap_version()));
  for (int batch = 0; batch < settings_.test_iter(index); ++batch) {
    const SolverAction::Enum action = RequestedAction();
    if (action == SolverAction::SNAPSHOT) SnapshotUnlessSaved();
    was_stopped_ = action == SolverAction::STOP;
    if (was_stopped_) {
      LOG(INFO) << "Test interrupted.";
      return;
    }
    evaluation.RunBatch(ctx);
    ReportProgress();
  }
  const TrainingReport report{iteration_, index, evaluation.MeanLoss(), evaluation.MeanScores()};
  if (settings_.test_compute_loss()) LOG(INFO) << fmt::format("Test loss: {:g}", report.loss);
  if (settings_.show_per_class_result()) evaluation.detections().LogClasses();
  LogNetOutputs("Test", report.outputs);
  Report(report);
  if (index == 0 && monitor_.Awaits(iteration_)) Judge(report);
}

void SolverImpl::RewindTestNets() {
  for (size_t i = 0; i < before_tests_.size(); ++i) before_tests_[i].Restore(nets_[1 + i]->graph());
  before_tests_.clear();
}

void SolverImpl::Judge(const TrainingReport& test) {
  const bool improves = monitor_.Improves(test);
  if (improves && settings_.snapshot_best()) {
    RequireFiniteParameters(training_net().graph(), iteration_);
    files_.WriteBest();
  }
  monitor_.Record(test);
  if (iteration_ >= settings_.warmup_iter()) schedule_.ObserveTest(improves);
}

void SolverImpl::Report(const TrainingReport& report) const {
  for (TrainingListener* listener : listeners_) listener->OnReport(report);
}

void SolverImpl::ReportProgress() const {
  for (TrainingListener* listener : listeners_) {
    listener->OnProgress(iteration_, losses_.smoothed());
  }
}

}  // namespace caffe
