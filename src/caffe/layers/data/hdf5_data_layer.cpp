#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>

#include "caffe/core/transfer.hpp"
#include "caffe/io/hdf5.hpp"
#include "caffe/io/list_files.hpp"
#include "caffe/io/shuffle.hpp"
#include "caffe/layers/data/prefetching_layer.hpp"

namespace caffe {
namespace {

/// A dataset of up to so many values is read whole, as a call of HDF5 costs more than a short row.
constexpr Index kMostHdf5ValuesHeld = 4 << 20;

/// Has one file open at a time, and reads the rows of a batch from it.
class Hdf5Source final : public BatchSource {
 public:
  explicit Hdf5Source(const LayerParameter& settings)
      : datasets_(settings.top().begin(), settings.top().end()),
        shuffles_(settings.hdf5_data_param().shuffle()) {
    const std::string& list = settings.hdf5_data_param().source();
    if (io::IsHdf5File(list)) {
      throw FileError("{}: is an HDF5 file, but `source` must be a text file that lists them",
                      list);
    }
    for (const std::string& path : io::ReadPathList(list)) {
      files_.push_back({path, CountRows(path, io::Hdf5Group::OpenFile(path))});
      rows_per_pass_ += files_.back().rows;
    }
    if (rows_per_pass_ == 0) throw FileError("{}: the files that it lists have no rows", list);
  }

  std::optional<Index> CountSamples() override { return rows_per_pass_; }

  std::vector<Shape> Select(const BatchRequest& request) override {
    std::vector<Shape> shapes;
    shapes.reserve(row_shapes_.size());
    for (const Shape& row : row_shapes_) shapes.push_back(Shape{request.size}.Append(row));
    return shapes;
  }

  void Load(const BatchRequest& request, std::span<const Tensor> tops) override {
    const Context host = Context::Host(tops.front().type());
    // HDF5 would give zeros for what has been cut off a file since it was opened.
    if (reads_from_disk_ && LastChangeOf(open_file_) != opened_as_of_) Close();
    for (Index sample = 0, count = 0; sample < request.size; sample += count) {
      const Index position = request.PositionOf(sample);
      const Index row = MoveTo(host, position, request.order_key);
      const bool are_adjacent = !shuffles_ && request.ranks == 1;
      count = are_adjacent ? std::min(request.size - sample, visit_end_ - position) : 1;
      for (size_t i = 0; i < tops.size(); ++i) readers_[i](row, tops[i].Slice(sample, count));
    }
  }

 private:
  struct File {
    std::string path;
    Index rows;
  };

  /// Also checks that the file has every dataset, with rows like those of the first file.
  Index CountRows(const std::string& path, const io::Hdf5Group& file) {
    Index rows = 0;
    for (size_t i = 0; i < datasets_.size(); ++i) {
      if (!file.Has(datasets_[i])) {
        throw FileError(R"({}: has no dataset for the top "{}". It has: {:.300})", path,
                        datasets_[i], fmt::format("{}", fmt::join(file.Names(), ", ")));
      }
      const Shape shape = file.ShapeOf(datasets_[i]);
      if (shape.rank() == 0) throw FileError(R"({}: "{}" has no axes)", path, datasets_[i]);
      if (i == 0) rows = shape[0];
      if (files_.empty()) row_shapes_.push_back(shape.Axes(1, shape.rank()));
      if (const Shape expected = Shape{rows}.Append(row_shapes_[i]); shape != expected) {
        throw FileError(
            R"({}: "{}" is {}, not {}. A file's datasets need equally many rows, and all files )"
            "rows of the same shapes.",
            path, datasets_[i], shape, expected);
      }
    }
    return rows;
  }

  /// Opens the file that holds a position of the stream, and returns the row in it.
  Index MoveTo(const Context& host, Index position, RandomKey order_key) {
    if (position < visit_start_ || position >= visit_end_ || order_key.bits() != visit_key_) {
      const RandomKey pass_key = order_key.Derive(position / rows_per_pass_);
      Index end = position - position % rows_per_pass_;
      Index file = 0;
      for (Index turn = 0; end <= position; ++turn) {
        file = file_shuffle_.At(pass_key, static_cast<Index>(files_.size()), turn);
        end += files_[file].rows;
      }
      if (file != open_file_) Open(host, file);
      visit_start_ = end - files_[file].rows;
      visit_end_ = end;
      visit_key_ = order_key.bits();
    }
    return row_shuffle_.At(order_key.Derive(~visit_start_), visit_end_ - visit_start_,
                           position - visit_start_);
  }

  std::filesystem::file_time_type LastChangeOf(Index index) const {
    std::error_code ignored;
    return std::filesystem::last_write_time(files_[index].path, ignored);
  }

  void Close() {
    readers_.clear();
    open_file_ = -1;
    reads_from_disk_ = false;
    visit_end_ = 0;
  }

  void Open(const Context& host, Index index) {
    Close();
    opened_as_of_ = LastChangeOf(index);
    const std::string& path = files_[index].path;
    const io::Hdf5Group file = io::Hdf5Group::OpenFile(path);
    const Index rows = CountRows(path, file);
    if (rows != files_[index].rows) {
      throw FileError("{}: has {} rows now, but had {} when the net was made", path, rows,
                      files_[index].rows);
    }
    const auto is_large = [&](const Shape& row) {
      return row.count() > kMostHdf5ValuesHeld / rows;
    };
    for (size_t i = 0; i < datasets_.size(); ++i) {
      readers_.push_back(file.OpenRows(datasets_[i], !shuffles_ || !is_large(row_shapes_[i])));
      if (is_large(row_shapes_[i])) continue;
      const Tensor whole = host.Allocate(Shape{rows}.Append(row_shapes_[i]), host.real_type());
      readers_.back()(0, whole);
      readers_.back() = [host, whole](Index first, const Tensor& some) {
        Transfer(host, whole.Slice(first, some.shape()[0]), some);
      };
    }
    open_file_ = index;
    reads_from_disk_ = std::ranges::any_of(row_shapes_, is_large);
  }

  std::vector<std::string> datasets_;
  std::vector<Shape> row_shapes_;
  std::vector<File> files_;
  Index rows_per_pass_ = 0;
  bool shuffles_;
  io::Shuffle file_shuffle_{shuffles_};
  io::Shuffle row_shuffle_{shuffles_};

  Index open_file_ = -1;
  bool reads_from_disk_ = false;
  std::filesystem::file_time_type opened_as_of_;
  std::vector<io::Hdf5Group::RowReader> readers_;
  /// The positions that the open file serves this time round, in the order of this key.
  Index visit_start_ = 0;
  Index visit_end_ = 0;
  std::uint64_t visit_key_ = 0;
};

/// The rows of the datasets that are named like the tops, from each HDF5 file of a list in turn.
/// `shuffle` gives each pass a new order of the files, and of the rows within each.
class Hdf5DataLayer final : public PrefetchingLayer {
 public:
  explicit Hdf5DataLayer(LayerBase& owner)
      : PrefetchingLayer(owner, Arity::Exactly(std::max(owner.layer_param().top_size(), 1)),
                         owner.layer_param().hdf5_data_param().batch_size()) {
    if (settings().top().empty()) throw ConfigError("needs a top for each dataset to read");
    if (settings().has_transform_param()) {
      throw ConfigError("takes no transform_param. Transform the data before storing it.");
    }
  }

 private:
  std::unique_ptr<BatchSource> OpenSource() const override {
    return std::make_unique<Hdf5Source>(settings());
  }
};

CAFFE_REGISTER_LAYER(HDF5Data, Hdf5DataLayer);

}  // namespace
}  // namespace caffe
