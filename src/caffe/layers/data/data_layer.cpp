#include "caffe/io/datum.hpp"
#include "caffe/layers/data/image_source.hpp"
#include "caffe/layers/data/prefetching_layer.hpp"
#include "caffe/layers/data/record_stream.hpp"

namespace caffe {
namespace {

class DatabaseSource final : public ImageSource {
 public:
  explicit DatabaseSource(const LayerParameter& settings)
      : ImageSource(settings.transform_param(), settings.phase(),
                    {settings.data_param().cache_mb()}),
        records_(settings.data_param()) {}

  std::optional<Index> CountSamples() override { return records_.Count(); }

 private:
  std::vector<Index> Locate(std::span<const Index> positions, RandomKey order_key) override {
    return records_.Locate(positions, order_key);
  }

  Example Read(Index located) const override {
    const std::string name = records_.NameOf(located);
    Datum datum = WithContext(name, [&] { return io::ParseDatum(records_.value(located)); });
    const int label = datum.label();
    if (!datum.encoded()) return {io::Picture(std::move(datum), name), label};
    return {io::Picture(std::move(*datum.mutable_data()), preparer().colour(), name), label};
  }

  RecordStream records_;
};

/// The Datums of an LMDB or a LevelDB, transformed; and their labels.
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
