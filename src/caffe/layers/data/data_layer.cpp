#include "caffe/io/datum.hpp"
#include "caffe/layers/data/image_source.hpp"
#include "caffe/layers/data/prefetching_layer.hpp"
#include "caffe/layers/data/record_stream.hpp"

namespace caffe {
namespace {

class DatabaseSource final : public ImageSource {
 public:
  explicit DatabaseSource(const LayerParameter& settings)
      : ImageSource(settings), records_(settings.data_param()) {}

  std::optional<Index> CountSamples() override { return records_.Count(); }

 private:
  void Locate(const BatchPlan& plan) override { records_.Locate(plan); }

  Datum Read(Index sample) const override {
    try {  // Not WithContext, which would spell out the name of every record.
      return io::ParseDatum(records_.value(sample), transformer().colour());
    } catch (Error& error) {
      error.AddContext(NameOf(sample));
      throw;
    }
  }

  std::string NameOf(Index sample) const override { return records_.NameOf(sample); }

  RecordStream records_;
};

/// The Datums of an LMDB or a LevelDB in the order of their keys, transformed; and their labels.
class DataLayer final : public PrefetchingLayer {
 public:
  explicit DataLayer(LayerBase& owner)
      : PrefetchingLayer(owner, {1, 2}, owner.layer_param().data_param().batch_size(),
                         owner.layer_param().data_param().rand_skip()) {}

 private:
  std::unique_ptr<BatchSource> OpenSource() const override {
    return std::make_unique<DatabaseSource>(settings());
  }
};

CAFFE_REGISTER_LAYER(Data, DataLayer);

}  // namespace
}  // namespace caffe
