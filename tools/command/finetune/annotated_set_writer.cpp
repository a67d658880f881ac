#include "annotated_set_writer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "caffe/io/database.hpp"
#include "caffe/io/image.hpp"
#include "caffe/io/shuffle.hpp"

namespace caffe::tools {

void AnnotatedSetWriter::Write(const std::vector<io::AnnotatedPath>& pictures, Index longest,
                               const std::string& path) {
  constexpr Index kBatchSize = 64;
  io::DatabaseWriter database(DataParameter::LMDB, path);
  io::Shuffle shuffle(true);
  const Index count = std::ssize(pictures);
  for (Index first = 0; first < count; first += kBatchSize) {
    const std::vector<Index> batch =
        shuffle.Batch(RandomKey::FromBits(1), count, first, kBatchSize);
    std::vector<std::string> records(batch.size());
    loop_.Run(std::ssize(batch),
              [&](Index i) { records[i] = Record(pictures[batch[i]], longest); });
    for (std::string& record : records) {
      database.Put({fmt::format("{:08}", database.count()), std::move(record)});
    }
  }
  database.Finish();
}

std::string AnnotatedSetWriter::Record(const io::AnnotatedPath& picture, Index longest) {
  const Datum pixels = io::ReadImage(picture.image, {});
  const io::ImageSize size{pixels.height(), pixels.width()};
  AnnotatedDatum record = reader_.Read(format_, picture.annotation, picture.image, size);
  Datum& stored = *record.mutable_datum();
  stored.set_encoded(true);
  const double factor = static_cast<double>(longest) / std::max(size.height, size.width);
  if (factor >= 1) {
    stored.set_data(io::ReadImageFile(picture.image));
  } else {
    const auto scaled = [&](int side) { return static_cast<int>(std::ceil(side * factor)); };
    stored.set_data(io::EncodeImage(
        io::ResizeRegion(pixels, {0, 0, size.width, size.height}, scaled(size.height),
                         scaled(size.width), ResizeParameter::AREA),
        "jpg"));
  }
  return record.SerializeAsString();
}

}  // namespace caffe::tools
