#pragma once

#include <string>

#include "caffe/io/parallel_loop.hpp"
#include "caffe/io/transformer.hpp"
#include "caffe/layers/data/batch_source.hpp"

namespace caffe {

/// Transformed images and their labels. The first image of a batch gives it its shape.
class ImageSource : public BatchSource {
 public:
  std::vector<Shape> Select(const BatchPlan& plan) final;
  void Load(const BatchPlan& plan, std::span<const Tensor> tops) final;

 protected:
  explicit ImageSource(const LayerParameter& settings)
      : transformer_(settings.transform_param(), settings.phase()) {}

  /// Notes where the samples of a batch are, and leaves the slow work to `Read`.
  virtual void Locate(const BatchPlan& plan) = 0;
  /// Decodes a sample of the batch last located. Called on several threads at once.
  virtual Datum Read(Index sample) const = 0;
  /// Where a sample comes from, for messages.
  virtual std::string NameOf(Index sample) const = 0;

  const io::Transformer& transformer() const { return transformer_; }

 private:
  io::Transformer transformer_;
  io::ParallelLoop loop_;
  Datum first_;  ///< Of the batch selected.
};

}  // namespace caffe
