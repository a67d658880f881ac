#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "caffe/io/database.hpp"
#include "caffe/io/shuffle.hpp"
#include "caffe/layers/data/batch_source.hpp"

namespace caffe {

/// The records of a database in the order of their keys or shuffled, pass after pass.
class RecordStream {
 public:
  explicit RecordStream(const DataParameter& settings);

  Index Count();
  /// Finds the records at some positions, and returns their numbers in the order of the keys. Any
  /// number of threads may then ask for them.
  std::vector<Index> Locate(std::span<const Index> positions, RandomKey order_key);
  void Locate(const BatchRequest& request) { Locate(request.Positions(), request.order_key); }
  std::string_view value(Index sample) const { return batch_[sample].value; }
  /// For messages.
  std::string NameOf(Index sample) const;

 private:
  struct RecordView {
    std::string_view key;
    std::string_view value;
  };

  /// Moves to the record at a position of the stream. The first pass finds how many there are.
  void MoveTo(Index position);

  std::string path_;
  std::unique_ptr<io::Cursor> cursor_;
  Index current_ = 0;
  Index record_count_ = 0;       ///< 0 until it is known.
  std::vector<RecordView> all_;  ///< Only to be shuffled.
  io::Shuffle shuffle_{true};
  std::vector<RecordView> batch_;
  std::vector<io::Record> copies_;  ///< What the batch shows, if the cursor's views do not last.
};

}  // namespace caffe
