#include "caffe/layers/data/image_source.hpp"

#include "caffe/base/error.hpp"
#include "caffe/io/datum.hpp"

namespace caffe {

std::vector<Shape> ImageSource::Select(const BatchPlan& plan) {
  Locate(plan);
  first_ = Read(0);
  const Shape batch{plan.size};
  return {batch.Append(WithContext(NameOf(0),
                                   [&] { return transformer_.ResultShape(io::ShapeOf(first_)); })),
          batch};
}

void ImageSource::Load(const BatchPlan& plan, std::span<const Tensor> tops) {
  loop_.Run(plan.size, [&](Index sample) {
    const Datum image = sample == 0 ? std::move(first_) : Read(sample);
    SetLabel(tops[1], sample, image.label());
    try {  // Not WithContext, which would spell out the name of every sample.
      transformer_.Apply(image, plan.KeyOf(sample), tops[0].Slice(sample, 1));
    } catch (Error& error) {
      error.AddContext(NameOf(sample));
      throw;
    }
  });
}

}  // namespace caffe
