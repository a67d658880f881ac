#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "caffe/io/picture.hpp"

namespace caffe {

/// What a source of images stores for one sample.
struct Example {
  io::Picture picture;
  int label = 0;
  std::shared_ptr<const Datum> mask;  ///< Null, or one plane of the picture's size.
};

/// Keeps the first examples that it is offered, up to a size. It never drops one: every pass reads
/// them all, so no others would be found more often. Thread-safe.
class ExampleCache {
 public:
  explicit ExampleCache(std::uint32_t mebibytes)
      : room_(Index{mebibytes} << 20), is_full_(mebibytes == 0) {}

  std::optional<Example> Find(Index number) const {
    const std::scoped_lock lock(mutex_);
    const auto found = examples_.find(number);
    if (found == examples_.end()) return std::nullopt;
    return found->second;
  }

  /// Whether it takes no more.
  bool is_full() const {
    const std::scoped_lock lock(mutex_);
    return is_full_;
  }

  void Offer(Index number, const Example& example) {
    constexpr Index kBytesOfBookkeeping = 256;
    const Index bytes = kBytesOfBookkeeping + std::ssize(example.picture.name()) +
                        example.picture.bytes() +
                        (example.mask ? static_cast<Index>(example.mask->SpaceUsedLong()) : 0);
    const std::scoped_lock lock(mutex_);
    is_full_ = is_full_ || bytes > room_;
    if (!is_full_ && examples_.emplace(number, example).second) room_ -= bytes;
  }

 private:
  mutable std::mutex mutex_;
  std::unordered_map<Index, Example> examples_;
  Index room_;
  bool is_full_;
};

}  // namespace caffe
