#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "caffe/io/database.hpp"
#include "caffe/layers/data/batch_source.hpp"

namespace caffe {

/// The records of a database in the order of their keys, pass after pass.
class RecordStream {
 public:
  explicit RecordStream(const DataParameter& settings);

  Index Count();
  /// Finds the records of a batch. Any number of threads may then ask for them.
  void Locate(const BatchPlan& plan);
  std::string_view value(Index sample) const { return batch_[sample].value; }
  /// For messages.
  std::string NameOf(Index sample) const;

 private:
  struct HeldRecord {
    std::string_view key;
    std::string_view value;
    io::Record copy;  ///< What the views show, if the cursor's own do not last.
  };

  /// Moves to the record at a position of the stream. The first pass finds how many there are.
  void MoveTo(Index position);

  std::string path_;
  std::unique_ptr<io::Cursor> cursor_;
  Index current_ = 0;
  Index record_count_ = 0;  ///< 0 until it is known.
  std::vector<HeldRecord> batch_;
};

}  // namespace caffe
