#pragma once

#include <optional>
#include <string>
#include <vector>

#include "caffe/blob.hpp"
#include "caffe/model/preprocessing.hpp"
#include "caffe/net.hpp"

namespace caffe::int8 {

/// Pictures for a net, spread evenly over a folder or a database. Every function throws Error.
class Samples {
 public:
  /// Takes up to `most`. A database's have labels, and a folder's if its subfolders are the net's
  /// `classes`. The net's description says how they are prepared.
  Samples(const std::string& source, const Net<float>& net, Index classes, Index most);

  Index size() const { return std::ssize(samples_); }
  std::optional<int> label(Index index) const { return samples_[index].label; }
  /// Channels x height x width, on the host.
  Tensor Read(Index index) const;

 private:
  struct Sample {
    /// A file's path, or a record's key.
    std::string name;
    std::optional<int> label;
    std::optional<Datum> record = std::nullopt;
  };

  void TakeRecords(const std::string& database, Index most);
  void TakeFiles(const std::string& folder, std::vector<std::string> names, Index classes,
                 Index most);
  io::Picture PictureOfRecord(const Sample& sample) const;

  Preprocessor preprocessor_;
  Index channels_;
  std::vector<Sample> samples_;
};

/// Whether `index` is among `chosen` of `count` that are spread evenly.
bool IsChosen(Index index, Index chosen, Index count);

}  // namespace caffe::int8
