#include "caffe/io/database.hpp"
#include "caffe/io/datum.hpp"
#include "caffe/layers/data/image_source.hpp"
#include "caffe/layers/data/prefetching_layer.hpp"

namespace caffe {
namespace {

class DatabaseSource final : public ImageSource {
 public:
  explicit DatabaseSource(const LayerParameter& settings)
      : ImageSource(settings),
        path_(settings.data_param().source()),
        cursor_(io::ReadDatabase(settings.data_param().backend(), path_)) {}

  std::optional<Index> CountSamples() override {
    for (; cursor_->valid(); ++current_) cursor_->Next();
    return record_count_ = current_;
  }

 private:
  struct HeldRecord {
    std::string_view key;
    std::string_view value;
    io::Record copy;  ///< What the views show, if the cursor's own do not last.
  };

  void Locate(const BatchPlan& plan) override {
    batch_.resize(plan.size);
    for (Index sample = 0; sample < plan.size; ++sample) {
      MoveTo(plan.PositionOf(sample));
      HeldRecord& record = batch_[sample];
      record.key = cursor_->key();
      record.value = cursor_->value();
      if (!cursor_->views_last()) {
        record.key = record.copy.key.assign(record.key);
        record.value = record.copy.value.assign(record.value);
      }
    }
  }

  Datum Read(Index sample) const override {
    try {  // Not WithContext, which would spell out the name of every record.
      return io::ParseDatum(batch_[sample].value, transformer().colour());
    } catch (Error& error) {
      error.AddContext(NameOf(sample));
      throw;
    }
  }

  std::string NameOf(Index sample) const override {
    return fmt::format(R"({}: record "{}")", path_, batch_[sample].key);
  }

  /// Moves to the record at a position of the stream. The first pass finds how many there are.
  void MoveTo(Index position) {
    while (true) {
      const Index wanted = record_count_ > 0 ? position % record_count_ : position;
      if (wanted < current_) {
        cursor_->SeekToFirst();
        current_ = 0;
      }
      for (; current_ < wanted && cursor_->valid(); ++current_) cursor_->Next();
      if (cursor_->valid()) return;
      if (current_ == 0) throw FileError("{}: the database can no longer be read", path_);
      record_count_ = current_;
    }
  }

  std::string path_;
  std::unique_ptr<io::Cursor> cursor_;
  Index current_ = 0;
  Index record_count_ = 0;  ///< 0 until it is known.
  std::vector<HeldRecord> batch_;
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
