#pragma once

#include <optional>
#include <string>
#include <vector>

#include "caffe/io/parallel_loop.hpp"
#include "caffe/io/preparer.hpp"
#include "caffe/layers/data/batch_source.hpp"
#include "caffe/layers/data/example_cache.hpp"

namespace caffe {

/// Prepared images, and after them their labels. The first image of a batch gives it its shape.
class ImageSource : public BatchSource {
 public:
  std::vector<Shape> Select(const BatchRequest& request) final;
  std::optional<ops::ChannelScaling> ScalingOfBytes() const final { return scaling_; }
  void Load(const BatchRequest& request, std::span<const Tensor> tops) final;

 protected:
  /// An example, with its picture rendered.
  struct Sample {
    std::string name;
    Shape original_shape;
    io::Rendering rendering;
    int label = 0;
    std::shared_ptr<const Datum> mask;
  };

  struct Options {
    std::uint32_t cache_mb = 0;
    io::SmallPictures small_pictures = io::SmallPictures::kRefused;
    Index classes = 0;  ///< If the source knows.
  };

  ImageSource(const TransformationParameter& settings, Phase phase, const Options& options);

  /// Notes where the examples at some rising positions of the stream are, and leaves the slow work
  /// to `Read`. Returns the number of each within the data.
  virtual std::vector<Index> Locate(std::span<const Index> positions, RandomKey order_key) = 0;
  /// One of those last located. Called on several threads at once. Errors name the example.
  virtual Example Read(Index located) const = 0;

  /// The tops after the first, for one sample like `first`. By default there is its label, or with
  /// `mix_param` a probability for each class.
  virtual std::vector<Shape> LabelShapes(const Sample& first) const;
  /// Writes entry `row` of those tops. Called on several threads at once.
  virtual void LoadLabels(const Sample& sample, RandomKey key, std::span<const Tensor> tops,
                          Index row) const;

  const io::Preparer& preparer() const { return preparer_; }

 private:
  Sample Prepare(Index located, Index number, RandomKey key);
  void LoadMixed(Index row, RandomKey key, std::span<const Tensor> tops) const;
  void AddProbability(const Sample& sample, double share, const Tensor& labels, Index row) const;

  io::Preparer preparer_;
  MixParameter mix_;
  bool mixes_;
  Index mixed_classes_ = 0;  ///< 0 without `mix_param`.
  ExampleCache cache_;
  io::ParallelLoop preparing_;
  io::ParallelLoop loading_;

  /// Those of the batch selected. To be mixed, each needs the next of the stream after it.
  std::vector<Sample> samples_;
  std::vector<Index> sample_of_row_;
  std::optional<ops::ChannelScaling> scaling_;
};

}  // namespace caffe
