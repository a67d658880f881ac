#include "caffe/layers/data/record_stream.hpp"

#include "caffe/base/error.hpp"

namespace caffe {

RecordStream::RecordStream(const DataParameter& settings)
    : path_(settings.source()), cursor_(io::ReadDatabase(settings.backend(), path_)) {
  if (!settings.shuffle()) return;
  if (!cursor_->views_last()) {
    throw ConfigError("{}: only an LMDB can be shuffled. Convert the data to one.", path_);
  }
  for (; cursor_->valid(); cursor_->Next()) all_.push_back({cursor_->key(), cursor_->value()});
  current_ = std::ssize(all_);
}

Index RecordStream::Count() {
  for (; cursor_->valid(); ++current_) cursor_->Next();
  return record_count_ = current_;
}

std::vector<Index> RecordStream::Locate(std::span<const Index> positions, RandomKey order_key) {
  std::vector<Index> numbers;
  batch_.clear();
  copies_.resize(cursor_->views_last() ? 0 : positions.size());
  for (const Index position : positions) {
    if (!all_.empty()) {
      numbers.push_back(shuffle_.OfStream(order_key, std::ssize(all_), position));
      batch_.push_back(all_[numbers.back()]);
      continue;
    }
    MoveTo(position);
    numbers.push_back(current_);
    RecordView record{cursor_->key(), cursor_->value()};
    if (!copies_.empty()) {
      io::Record& copy = copies_[batch_.size()];
      record = {copy.key.assign(record.key), copy.value.assign(record.value)};
    }
    batch_.push_back(record);
  }
  return numbers;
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
