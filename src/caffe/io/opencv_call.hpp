// Only for builds with OpenCV.
#pragma once

#include <mutex>
#include <opencv2/core.hpp>

#include "caffe/base/error.hpp"
#include "caffe/settings.hpp"

namespace caffe::io {

/// OpenCV has a pool of its own, whose size is safe to change only before it is in use.
inline void LimitOpenCvThreads() {
  static std::once_flag once;
  std::call_once(once, [] {
    if (cv::getNumThreads() > Caffe::threads()) cv::setNumThreads(Caffe::threads());
  });
}

/// Returns `action()`, with OpenCV's exceptions turned into ours.
template <typename Action>
auto CallOpenCv(const Action& action) {
  LimitOpenCvThreads();
  try {
    return action();
  } catch (const cv::Exception& error) {
    throw FileError("OpenCV: {}", error.err);
  }
}

}  // namespace caffe::io
