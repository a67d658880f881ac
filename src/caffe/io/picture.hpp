#pragma once

#include <memory>
#include <string>

#include "caffe/base/error.hpp"
#include "caffe/base/shape.hpp"
#include "caffe/io/image.hpp"

namespace caffe::io {

/// An upright image that is decoded only when, where and as finely as it is read. Copies share the
/// file or the pixels, which never change. Errors begin with its name, except those of `Read`.
class Picture {
 public:
  /// Pixels that each stand for `step` x `step` of the picture's. Those at an edge may stand for
  /// fewer, so the first begins at (left, top), which is 0 or a little less.
  struct Sampling {
    int step = 1;
    int left = 0;
    int top = 0;
    ImageSize size;
  };
  /// Some of those pixels, and which.
  struct Part {
    std::shared_ptr<const Datum> pixels;
    Region region;
  };

  static Picture FromFile(const std::string& path, const ImageFormat& format = {});
  /// From the contents of a file, of which it reads the header.
  Picture(std::string file, Colour colour, std::string name);
  explicit Picture(Datum pixels, std::string name = "");

  /// Channels x height x width.
  Shape shape() const { return {channels_, size_.height, size_.width}; }
  ImageSize size() const { return size_; }
  /// What it holds in memory.
  Index bytes() const;

  /// The coarsest that it offers with a step of at most `most_step`: a JPEG decodes at 1/2, 1/4 and
  /// 1/8 of its size for less work. Once it is decoded it offers only what it has.
  Sampling SamplingFor(double most_step) const;
  /// At least `region` of the pixels of such a sampling.
  Part Read(const Sampling& sampling, Region region) const;
  /// A picture that reads the same at this sampling, and holds pixels in place of a file.
  Picture Decoded(const Sampling& sampling) const;
  /// Resized as ImageData's new_height and new_width ask, unless those are 0.
  Picture Stretched(int height, int width) const;

  /// Returns `action()`. An Error that escapes it gets the picture's name.
  template <typename Action>
  decltype(auto) Naming(const Action& action) const {
    if (name_.empty()) return action();
    return WithContext(name_, action);
  }
  const std::string& name() const { return name_; }

 private:
  std::string name_;
  int channels_ = 0;
  ImageSize size_{};
  /// It has either a file, or pixels at `step_`.
  std::shared_ptr<const std::string> file_;
  Colour colour_ = Colour::kAsStored;
  bool is_jpeg_ = false;
  int orientation_ = 1;
  std::shared_ptr<const Datum> pixels_;
  int step_ = 1;
};

}  // namespace caffe::io
