#include "caffe/layers/postponed_fills.hpp"

#include <utility>

#include "caffe/layers/fill.hpp"

namespace caffe {
namespace {

thread_local PostponedFills* innermost_postponed_fills = nullptr;

/// The usual fillers of large parameters, with settings that FillArray cannot refuse.
bool CanWait(const FillerParameter& filler) {
  const std::string& type = filler.type();
  return filler.sparse() == -1 &&
         (type == "msra" || type == "xavier" || (type == "gaussian" && filler.std() >= 0));
}

}  // namespace

PostponedFills::PostponedFills(bool is_on)
    : is_on_(is_on), outer_(std::exchange(innermost_postponed_fills, this)) {}

PostponedFills::~PostponedFills() { innermost_postponed_fills = outer_; }

void PostponedFills::FillParam(const FillerParameter& filler, RandomKey key, Array& values) {
  PostponedFills* const fills = innermost_postponed_fills;
  if (fills != nullptr && fills->is_on_ && CanWait(filler)) {
    fills->waiting_.push_back({filler, key, values});
  } else {
    FillArray(filler, key, values);
  }
}

void PostponedFills::Finish() {
  for (auto& [filler, key, values] : waiting_) {
    if (values.is_zero()) FillArray(filler, key, values);
  }
  waiting_.clear();
}

}  // namespace caffe
