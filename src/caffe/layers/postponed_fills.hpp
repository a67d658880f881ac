// Saves drawing the random numbers that trained weights are about to replace.
#pragma once

#include <vector>

#include "caffe/core/array.hpp"
#include "caffe/core/random.hpp"
#include "caffe/proto/caffe.pb.h"

namespace caffe {

/// Make one, build a net on the same thread, load its weights, and call Finish. Until then, a
/// parameter with a random filler reads as zero. They nest, and the innermost one decides.
class PostponedFills {
 public:
  /// One that is off fills at once, also within another.
  explicit PostponedFills(bool is_on = true);
  ~PostponedFills();
  PostponedFills(const PostponedFills&) = delete;
  PostponedFills& operator=(const PostponedFills&) = delete;

  /// FillArray, now or at Finish.
  static void FillParam(const FillerParameter& filler, RandomKey key, Array& values);

  /// Gives the parameters that nothing has written the values that they would have had.
  void Finish();

 private:
  struct Waiting {
    FillerParameter filler;
    RandomKey key;
    /// Shares the parameter's storage.
    Array values;
  };

  bool is_on_;
  PostponedFills* outer_;
  std::vector<Waiting> waiting_;
};

}  // namespace caffe
