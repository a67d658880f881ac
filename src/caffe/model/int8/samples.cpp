#include "caffe/model/int8/samples.hpp"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "caffe/base/error.hpp"
#include "caffe/io/database.hpp"
#include "caffe/io/datum.hpp"
#include "caffe/io/picture_folder.hpp"
#include "caffe/model/predictor.hpp"
#include "caffe/net/net_impl.hpp"

namespace caffe::int8 {

bool IsChosen(Index index, Index chosen, Index count) { return index * chosen % count < chosen; }

Samples::Samples(const std::string& source, const Net<float>& net, Index classes, Index most)
    : preprocessor_(PreprocessorOf(net)), channels_(PictureInputOf(net)[1]) {
  if (io::FilesOfDatabase(source).empty()) {
    const auto& names = net.impl().graph().description.class_name();
    TakeFiles(source, {names.begin(), names.end()}, classes, most);
  } else {
    TakeRecords(source, most);
  }
}

void Samples::TakeRecords(const std::string& database, Index most) {
  const bool is_lmdb = std::filesystem::exists(database + "/data.mdb");
  const auto cursor =
      io::ReadDatabase(is_lmdb ? DataParameter::LMDB : DataParameter::LEVELDB, database);
  Index count = 0;
  for (; cursor->valid(); cursor->Next()) ++count;
  cursor->SeekToFirst();
  for (Index i = 0; i < count; ++i, cursor->Next()) {
    if (!IsChosen(i, most, count)) continue;
    const std::string name = fmt::format("{}: record {}", database, i);
    Datum record = WithContext(name, [&] { return io::ParseDatum(cursor->value()); });
    const std::optional<int> label =
        record.has_label() ? std::optional(record.label()) : std::nullopt;
    samples_.push_back({name, label, std::move(record)});
  }
}

void Samples::TakeFiles(const std::string& folder, std::vector<std::string> names, Index classes,
                        Index most) {
  const std::vector<std::string> paths = io::ListPictures(folder);
  if (paths.empty()) throw ConfigError("{}: holds no pictures, and is no database", folder);
  const std::vector<std::string> subfolders = io::ListClassNames(folder);
  if (names.empty() && std::ssize(subfolders) == classes) names = subfolders;
  for (Index i = 0; i < std::ssize(paths); ++i) {
    if (!IsChosen(i, most, std::ssize(paths))) continue;
    const std::filesystem::path within = std::filesystem::path(paths[i]).lexically_relative(folder);
    const auto name = std::ranges::find(names, within.begin()->string());
    samples_.push_back({paths[i], std::nullopt});
    if (name != names.end()) samples_.back().label = name - names.begin();
  }
}

io::Picture Samples::PictureOfRecord(const Sample& sample) const {
  const Datum& record = *sample.record;
  if (record.encoded()) {
    return {record.data(), channels_ == 1 ? io::Colour::kGrey : io::Colour::kBgr, sample.name};
  }
  const Shape shape = WithContext(sample.name, [&] { return io::ShapeOf(record); });
  if (shape[0] != channels_) {
    throw ConfigError("{}: has {} channels, and the net takes {}", sample.name, shape[0],
                      channels_);
  }
  return io::Picture(record, sample.name);
}

Tensor Samples::Read(Index index) const {
  const Sample& sample = samples_[index];
  const Preprocessor::Opened picture = sample.record ? preprocessor_.Open(PictureOfRecord(sample))
                                                     : preprocessor_.Open(PictureFile{sample.name});
  Tensor values = Context::Host(DataType::kFloat).Allocate(picture.result, DataType::kFloat);
  preprocessor_.Apply(picture, values);
  return values;
}

}  // namespace caffe::int8
