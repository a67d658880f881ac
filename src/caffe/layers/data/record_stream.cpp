#include "caffe/layers/data/record_stream.hpp"

#include "caffe/base/error.hpp"

namespace caffe {

RecordStream::RecordStream(const DataParameter& settings)
    : path_(settings.source()), cursor_(io::ReadDatabase(settings.backend(), path_)) {}

Index RecordStream::Count() {
  for (; cursor_->valid(); ++current_) cursor_->Next();
  return record_count_ = current_;
}

void RecordStream::Locate(const BatchPlan& plan) {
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

std::string RecordStream::NameOf(Index sample) const {
  return fmt::format(R"({}: record "{}")", path_, batch_[sample].key);
}

void RecordStream::MoveTo(Index position) {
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

}  // namespace caffe
