#include "caffe/tuning/advice.hpp"

#include <fmt/format.h>
#include <glog/logging.h>

#include "caffe/tuning/gpu_family.hpp"
#include "caffe/tuning/store.hpp"

namespace caffe::tuning {

TuningAdvice& TuningAdvice::Shared() {
  static TuningAdvice advice;
  return advice;
}

void TuningAdvice::NotePass(const DeviceInfo& device) {
  if (FamilyOf(device).is_measured || ++passes_ != kPassesOfALongRun) return;
  if (is_tuned_ || ResultFolder().empty()) return;
  LOG(WARNING) << fmt::format(
      "The defaults for {} are unmeasured: `caffe tune -model FILE -gpu {}`, once, may speed this "
      "net up.",
      NameOfFamily(device), device.number);
}

}  // namespace caffe::tuning
