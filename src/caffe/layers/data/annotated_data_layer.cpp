#include <glog/logging.h>

#include <filesystem>

#include "caffe/io/augmentation.hpp"
#include "caffe/io/class_map.hpp"
#include "caffe/io/datum.hpp"
#include "caffe/io/parallel_loop.hpp"
#include "caffe/io/transformer.hpp"
#include "caffe/layers/data/prefetching_layer.hpp"
#include "caffe/layers/data/record_stream.hpp"

namespace caffe {
namespace {

/// How many boxes a batch has is known only once its images have been cropped. So Select does all
/// the work but the last step, from pixels to the net's values.
class AnnotatedSource final : public BatchSource {
 public:
  explicit AnnotatedSource(const LayerParameter& settings)
      : given_(settings.annotated_data_param()),
        augmenter_(settings.transform_param(), given_),
        transformer_(settings.transform_param(), settings.phase()),
        records_(settings.data_param()) {
    records_.Locate({.size = 1});
    has_boxes_ = given_.has_anno_type() ||
                 WithContext(records_.NameOf(0), [&] { return Parse(0).has_type(); });
    const std::string& map = given_.label_map_file();
    if (map.empty()) return;
    // The SSD fork never opens it, so published nets name files that they do not come with.
    if (std::error_code unreadable; std::filesystem::exists(map, unreadable)) {
      classes_.emplace(map);
    } else {
      LOG(WARNING) << "Layer \"" << settings.name() << "\": there is no label_map_file " << map
                   << ", so the boxes' classes are not checked against it.";
    }
  }

  std::optional<Index> CountSamples() override { return records_.Count(); }
  bool HasRowPerSample(int top) const override { return top == 0 || !has_boxes_; }

  std::vector<Shape> Select(const BatchRequest& request) override {
    records_.Locate(request);
    batch_.resize(request.size);
    ForEachSample(preparing_, [&](Index sample) { batch_[sample] = Prepare(request, sample); });
    boxes_.clear();
    for (const io::Scene& scene : batch_) {
      boxes_.insert(boxes_.end(), scene.objects.begin(), scene.objects.end());
    }
    const Shape batch{request.size};
    const Shape rows{1, 1, std::max<Index>(1, std::ssize(boxes_)), ops::kTrueBoxColumns};
    return {batch.Append(transformer_.ResultShape(io::ShapeOf(batch_[0].image))),
            has_boxes_ ? rows : batch};
  }

  void Load(const BatchRequest& request, std::span<const Tensor> tops) override {
    if (has_boxes_) ops::WriteTrueBoxes(boxes_, tops[1]);
    ForEachSample(loading_, [&](Index sample) {
      const Datum& image = batch_[sample].image;
      transformer_.Apply(image, request.KeyOf(sample), tops[0].Slice(sample, 1));
      if (!has_boxes_) SetLabel(tops[1], sample, image.label());
    });
  }

 private:
  void ForEachSample(io::ParallelLoop& loop, const std::function<void(Index)>& work) const {
    loop.Run(std::ssize(batch_),
             [&](Index sample) { WithContext(records_.NameOf(sample), [&] { work(sample); }); });
  }

  AnnotatedDatum Parse(Index sample) const {
    const std::string_view value = records_.value(sample);
    AnnotatedDatum record;
    if (!record.ParseFromArray(value.data(), static_cast<int>(value.size())) ||
        !record.has_datum()) {
      throw FileError(
          "is damaged, or is not an AnnotatedDatum. convert_annoset makes those, and a Data layer "
          "reads the databases of convert_imageset.");
    }
    return record;
  }

  io::Scene Prepare(const BatchRequest& request, Index sample) const {
    AnnotatedDatum record = Parse(sample);
    if (!given_.has_anno_type() && record.has_type() != has_boxes_) {
      throw FileError("has another type of annotation than the first record. Set anno_type: BBOX.");
    }
    io::Scene scene{std::move(*record.mutable_datum()), ObjectsOf(record, sample)};
    const int label = scene.image.label();
    io::DecodeDatum(scene.image, transformer_.colour());
    const RandomKey key = request.KeyOf(sample);
    augmenter_.Apply(key, scene);
    augmenter_.FollowView(transformer_.ChooseView(io::ShapeOf(scene.image), key), scene);
    scene.image.set_label(label);
    return scene;
  }

  std::vector<ops::TrueBox> ObjectsOf(const AnnotatedDatum& record, Index sample) const {
    std::vector<ops::TrueBox> objects;
    for (const AnnotationGroup& group : record.annotation_group()) {
      if (classes_) classes_->RequireLabel(group.group_label());
      for (const Annotation& annotation : group.annotation()) {
        const NormalizedBBox& given = annotation.bbox();
        const ops::Box<double> box{given.xmin(), given.ymin(), given.xmax(), given.ymax()};
        if (!ops::IsSound(box)) {
          throw FileError("has a box from ({:g}, {:g}) to ({:g}, {:g})", box[0], box[1], box[2],
                          box[3]);
        }
        objects.push_back(
            {sample, group.group_label(), annotation.instance_id(), box, given.difficult()});
      }
    }
    return objects;
  }

  AnnotatedDataParameter given_;
  io::Augmenter augmenter_;
  io::Transformer transformer_;
  RecordStream records_;
  std::optional<io::ClassMap> classes_;
  bool has_boxes_ = false;
  io::ParallelLoop preparing_;
  io::ParallelLoop loading_;
  std::vector<io::Scene> batch_;
  std::vector<ops::TrueBox> boxes_;
};

/// The AnnotatedDatums of a database, augmented. The second top is their true boxes,
/// 1 x 1 x n x 8; or their labels, if the records are not of boxes.
class AnnotatedDataLayer final : public PrefetchingLayer {
 public:
  explicit AnnotatedDataLayer(LayerBase& owner)
      : PrefetchingLayer(owner, {1, 2}, owner.layer_param().data_param().batch_size(),
                         owner.layer_param().data_param().rand_skip()) {}

 private:
  std::unique_ptr<BatchSource> OpenSource() const override {
    return std::make_unique<AnnotatedSource>(settings());
  }
};

CAFFE_REGISTER_LAYER(AnnotatedData, AnnotatedDataLayer);

}  // namespace
}  // namespace caffe
