#include "image_set.hpp"

#include <algorithm>
#include <optional>
#include <span>

#include "../run_tool.hpp"
#include "../terminal_progress.hpp"
#include "caffe/base/error.hpp"
#include "caffe/io/database.hpp"
#include "caffe/io/datum.hpp"
#include "caffe/io/parallel_loop.hpp"
#include "caffe/io/shuffle.hpp"

DEFINE_string(backend, "lmdb", "The kind of database to make: lmdb or leveldb.");
DEFINE_bool(gray, false, "Store one grey channel rather than blue, green and red.");
DEFINE_bool(shuffle, false, "Store the images in a random order.");
DEFINE_int32(resize_height, 0, "The height to give every image.");
DEFINE_int32(resize_width, 0, "The width to give every image.");
DEFINE_bool(check_size, false, "Fail unless all the images have one size.");
DEFINE_bool(skip_unreadable, false, "Go on without an image that is missing or damaged.");
DEFINE_bool(encoded, false, "Store compressed image files rather than pixels.");
DEFINE_string(encode_type, "", "The type of those files, such as png or jpg. Implies -encoded.");

namespace caffe::tools {

const char* const kImageSetFlags = R"(
  -backend lmdb|leveldb             the kind of database (lmdb)
  -resize_height H -resize_width W  give every image this size
  -gray                             store one grey channel
  -shuffle                          store the images in a random order
  -check_size                       fail unless all the images have one size
  -skip_unreadable                  go on without an image that is missing or damaged
  -encoded, -encode_type png|jpg    store compressed files rather than pixels)";

namespace {

/// An image's record, or why it cannot be read.
struct Conversion {
  std::string record;
  Shape shape;  ///< With -check_size.
  std::string failure;
};

io::ImageFormat FormatFromFlags() {
  if ((FLAGS_resize_height > 0) != (FLAGS_resize_width > 0)) {
    throw UsageError("-resize_height and -resize_width go together");
  }
  return {FLAGS_gray ? io::Colour::kGrey : io::Colour::kBgr, std::max(FLAGS_resize_height, 0),
          std::max(FLAGS_resize_width, 0)};
}

std::string EncodingFor(const std::string& path) {
  if (!FLAGS_encode_type.empty()) return FLAGS_encode_type;
  const size_t dot = path.find_last_of("./");
  return dot != std::string::npos && path[dot] == '.' ? path.substr(dot) : "png";
}

Conversion Convert(ImageSet& images, Index image, const std::string& root) {
  Conversion result;
  StoredImage stored;
  try {
    stored = images.Read(root + images.NameOf(image));
    if (FLAGS_check_size) {
      Datum pixels = stored.datum;
      io::DecodeDatum(pixels, io::Colour::kAsStored);
      result.shape = io::ShapeOf(pixels);
    }
  } catch (const FileError& error) {
    return {.failure = error.what()};
  }
  result.record = images.RecordOf(image, std::move(stored));
  return result;
}

/// Converts the images a batch at a time, on several threads, and stores them in order.
class ImageSetWriter {
 public:
  ImageSetWriter(std::string root, const std::string& database)
      : root_(std::move(root)), database_(io::ParseBackend(FLAGS_backend), database) {}

  void Add(ImageSet& images, std::span<const Index> batch) {
    std::vector<Conversion> results(batch.size());
    loop_.Run(std::ssize(batch), [&](Index i) { results[i] = Convert(images, batch[i], root_); });
    for (size_t i = 0; i < batch.size(); ++i) Store(images.NameOf(batch[i]), std::move(results[i]));
  }

  void Finish(const std::string& list) {
    if (database_.count() == 0) {
      throw FileError(R"({}: none of its {} images could be read. Is the root folder "{}" right, )"
                      "with its final slash?",
                      list, seen_, root_);
    }
    database_.Finish();
    LOG(INFO) << "Processed " << database_.count() << " files.";
    LOG_IF(WARNING, seen_ > database_.count())
        << seen_ - database_.count() << " of " << seen_ << " images could not be read";
  }

 private:
  std::string AdviceOnFailure() const {
    const std::string on_root =
        fmt::format(R"(Is the root folder "{}" right, with its final slash? )", root_);
    return (database_.count() == 0 ? on_root : "") +
           "No database was written. -skip_unreadable leaves such images out.";
  }

  void Store(const std::string& name, Conversion image) {
    constexpr size_t kMaxKeyBytes = 511;  // LMDB's limit.
    const std::string key = fmt::format("{:08}_{}", seen_++, name).substr(0, kMaxKeyBytes);
    if (!image.failure.empty()) {
      if (!FLAGS_skip_unreadable) throw FileError("{}\n{}", image.failure, AdviceOnFailure());
      LOG(WARNING) << "Skipping " << image.failure;
      return;
    }
    if (database_.count() == 0) first_shape_ = image.shape;
    if (image.shape != first_shape_) {
      throw FileError("{}{}: is {}, but the images before it are {}", root_, name, image.shape,
                      first_shape_);
    }
    database_.Put({key, std::move(image.record)});
    const ProgressLines of_files;
    LOG_IF(INFO, database_.count() % 1000 == 0) << "Processed " << database_.count() << " files.";
  }

  std::string root_;
  io::DatabaseWriter database_;
  io::ParallelLoop loop_;
  Index seen_ = 0;
  Shape first_shape_;
};

}  // namespace

Datum ReadAsFlagsSay(const std::string& path, io::ImageSize size) {
  io::ImageFormat format = FormatFromFlags();
  if (size.height > 0) format = {format.colour, size.height, size.width};
  const bool encoded = FLAGS_encoded || !FLAGS_encode_type.empty();
  return encoded ? io::ReadEncodedImage(path, format, EncodingFor(path))
                 : io::ReadImage(path, format);
}

void WriteImageSet(ImageSet& images, const std::string& root, const std::string& list,
                   const std::string& database) {
  constexpr Index kBatchSize = 128;
  FormatFromFlags();  // To refuse them before anything is written.
  const Index count = images.size();
  LOG(INFO) << "A total of " << count << " images.";
  CleanUpOnFatalSignals();
  ImageSetWriter writer(root, database);
  io::Shuffle shuffle(FLAGS_shuffle);
  const RandomKey key = DrawRandomKey();
  std::optional<TerminalProgress> progress(std::in_place);
  for (Index first = 0; first < count; first += kBatchSize) {
    progress->ShowCount(first, count, "images");
    writer.Add(images, shuffle.Batch(key, count, first, kBatchSize));
  }
  progress.reset();
  writer.Finish(list);
}

}  // namespace caffe::tools
