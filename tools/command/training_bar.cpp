#include "training_bar.hpp"

#include <algorithm>
#include <utility>

#include "caffe/base/text_escapes.hpp"

namespace caffe::tools {

void TrainingBar::OnProgress(int iteration, double loss) {
  const Clock::time_point now = Clock::now();
  const double seconds = std::chrono::duration<double>(now - counted_from_).count();
  // A test repeats the iteration, and does not count in the rate.
  const bool is_paused = std::exchange(last_iteration_, iteration) == iteration;
  const bool can_measure = !is_paused && counted_from_iteration_ >= 0;
  if (can_measure && (seconds >= 1 || rate_.empty())) {
    const Index samples = (iteration - counted_from_iteration_) * solver_.samples_per_iteration();
    rate_ = fmt::format("  {:.0f} img/s", static_cast<double>(samples) / seconds);
  }
  if (!can_measure || seconds >= 1) {
    counted_from_ = now;
    counted_from_iteration_ = iteration;
  }
  const double fraction = iteration / std::max(1.0, 1.0 * solver_.settings().max_iter());
  if (iteration == 0) return progress_.Show(fraction, "testing");
  progress_.Show(fraction, "loss {:.3g}{}{}  iteration {}", loss, accuracy_, rate_, iteration);
}

void TrainingBar::OnReport(const TrainingReport& report) {
  display_.reset();
  if (report.test_net ? *report.test_net != 0 : has_tested_) return;
  const auto output = std::ranges::find(report.outputs, 0.0, &Score::loss_weight);
  if (output == report.outputs.end()) return;
  accuracy_ = fmt::format("  {:.12} {:.3g}", AsField(output->name), output->value);
  has_tested_ = report.test_net.has_value();
}

}  // namespace caffe::tools
