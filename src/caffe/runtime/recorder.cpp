#include "caffe/runtime/recorder.hpp"

#include <utility>

namespace caffe {
namespace {

thread_local Recorder* current_recorder = nullptr;

}  // namespace

Recorder* Recorder::Current() { return current_recorder; }
void Recorder::SetCurrent(Recorder* recorder) { current_recorder = recorder; }

Recorder* Recorder::For(const Device& device) {
  if (current_recorder != nullptr && &current_recorder->device_ != &device) InterruptAny();
  return current_recorder;
}

void Recorder::InterruptAny() {
  if (current_recorder != nullptr) current_recorder->Interrupt();
}

Recorder::Pause::Pause() : paused_(std::exchange(current_recorder, nullptr)) {}
Recorder::Pause::~Pause() { current_recorder = paused_; }

}  // namespace caffe
