// The parts of Hdf5Group that read and write a dataset a few rows at a time.
#include "caffe/config.hpp"
#if CAFFE_HAS_HDF5

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <tuple>
#include <utility>
#include <vector>

#include "caffe/io/hdf5_library.hpp"

namespace caffe::io {
namespace {

/// What a chunk of appended rows holds at most, unless one row is larger.
constexpr Index kAppendedChunkBytes = 16 << 10;

/// Up to this size, a dataset whose rows are costly to read out of order is held as it is stored.
constexpr size_t kMostStoredBytesHeld = size_t{1} << 30;

hid_t Hdf5TypeOf(const Tensor& values) {
  return values.type() == DataType::kDouble ? H5T_NATIVE_DOUBLE : H5T_NATIVE_FLOAT;
}

void* FirstElementOf(const Tensor& values) {
  return WithRealType(values.type(),
                      [&]<typename T>(T) -> void* { return values.host<T>().data(); });
}

/// The place in a dataset of rows of this shape, from row `first` on.
Hdf5Id SelectRows(hid_t dataset, Index first, const Shape& shape) {
  const std::vector<hsize_t> extents(shape.begin(), shape.end());
  std::vector<hsize_t> start(extents.size(), 0);
  start[0] = first;
  Hdf5Id place(H5Dget_space(dataset));
  H5Sselect_hyperslab(place, H5S_SELECT_SET, start.data(), nullptr, extents.data(), nullptr);
  return place;
}

/// What reading one row of a dataset involves.
struct RowCost {
  bool unpacks = false;
  /// Whether the row is gathered from several chunks.
  bool gathers = false;
  /// The unpacked size of the chunks that it lies in.
  size_t chunk_bytes = 0;
};

RowCost RowCostOf(hid_t dataset, const Shape& shape, size_t element_bytes) {
  const Hdf5Id layout(H5Dget_create_plist(dataset));
  std::vector<hsize_t> chunk(shape.rank());
  if (H5Pget_chunk(layout, shape.rank(), chunk.data()) < 0) return {};
  RowCost cost{.unpacks = H5Pget_nfilters(layout) > 0, .chunk_bytes = element_bytes * chunk[0]};
  for (int axis = 1; axis < shape.rank(); ++axis) {
    const auto extent = static_cast<Index>(chunk[axis]);
    cost.gathers |= extent < shape[axis];
    cost.chunk_bytes *= RoundUp(shape[axis], extent);
  }
  return cost;
}

/// For a dataset whose `stored` bytes are all in memory, as elements of `type`.
void ConvertRows(const std::vector<char>& stored, hid_t type, Index first, const Tensor& rows) {
  const Index bytes = rows.count() * static_cast<Index>(H5Tget_size(type));
  std::vector<char> values(std::max(bytes, rows.bytes()));
  std::copy_n(stored.begin() + first * (bytes / rows.shape()[0]), bytes, values.begin());
  if (H5Tconvert(type, Hdf5TypeOf(rows), rows.count(), values.data(), nullptr, H5P_DEFAULT) < 0) {
    throw FileError("cannot convert the numbers of an HDF5 dataset: {}", LastHdf5Error());
  }
  std::copy_n(values.begin(), rows.bytes(), static_cast<char*>(FirstElementOf(rows)));
}

Hdf5Id ChunksFor(const Tensor& rows) {
  std::vector<hsize_t> chunk(rows.shape().begin(), rows.shape().end());
  chunk[0] = std::max<Index>(kAppendedChunkBytes / (rows.bytes() / rows.shape()[0]), 1);
  Hdf5Id properties(H5Pcreate(H5P_DATASET_CREATE));
  H5Pset_chunk(properties, rows.shape().rank(), chunk.data());
  return properties;
}

/// HDF5 does not recover from a write that fails, so the disk is asked first: for the rows, the
/// rest of their last chunk, and the index of the chunks. HDF5 cuts off what it has not used.
void ReserveRoomFor(const std::map<std::string, Tensor>& datasets, const std::string& path) {
  Index bytes = 0;
  for (const auto& [name, rows] : datasets) {
    bytes += rows.bytes() + rows.bytes() / 8 + 2 * kAppendedChunkBytes;
  }
  const int file = open(path.c_str(), O_RDWR | O_CLOEXEC);
  const off_t end = file < 0 ? -1 : lseek(file, 0, SEEK_END);
  int error = end < 0 ? errno : EINTR;
  while (error == EINTR) error = posix_fallocate(file, end, bytes);
  if (error != 0 && end >= 0) std::ignore = ftruncate(file, end);
  if (file >= 0) close(file);
  if (error != 0) {
    throw FileError("{}: cannot add rows to it: {}", path, std::generic_category().message(error));
  }
}

}  // namespace

Hdf5Group::RowReader Hdf5Group::OpenRows(const std::string& name, bool is_in_order) const {
  const auto lock = LockHdf5();
  const Shape shape = ShapeOf(name);
  const auto type = std::make_shared<Hdf5Id>(H5Dget_type(state_->OpenDataset(name)));
  const size_t element_bytes = H5Tget_size(*type);
  const RowCost cost = RowCostOf(state_->OpenDataset(name), shape, element_bytes);
  const bool is_numeric = H5Tget_class(*type) == H5T_INTEGER || H5Tget_class(*type) == H5T_FLOAT;
  if (!is_in_order && (cost.unpacks || cost.gathers) && is_numeric &&
      std::cmp_less_equal(shape.count(), kMostStoredBytesHeld / element_bytes)) {
    const auto stored = std::make_shared<std::vector<char>>(shape.count() * element_bytes);
    state_->ReadNumbers(name, state_->OpenDataset(name), H5S_ALL, H5S_ALL, *type, stored->data());
    return [stored, type](Index first, const Tensor& rows) {
      const auto converting = LockHdf5();
      if (rows.count() > 0) ConvertRows(*stored, *type, first, rows);
    };
  }

  // A dataset gets its cache when it is opened, unless it is open already.
  constexpr size_t kCacheSlots = 10'007;  // HDF5 asks for a prime.
  const Hdf5Id access(H5Pcreate(H5P_DATASET_ACCESS));
  const bool keeps_chunks = cost.unpacks || (cost.gathers && is_in_order);
  H5Pset_chunk_cache(access, kCacheSlots, keeps_chunks ? cost.chunk_bytes : 0,
                     H5D_CHUNK_CACHE_W0_DEFAULT);
  const auto dataset = std::make_shared<Hdf5Id>(state_->OpenDataset(name, access));
  return [state = state_, dataset, name](Index first, const Tensor& rows) {
    if (rows.count() == 0) return;
    const auto reading = LockHdf5();
    state->ReadNumbers(name, *dataset, SelectRows(*dataset, first, rows.shape()),
                       SpaceFor(rows.shape()), Hdf5TypeOf(rows), FirstElementOf(rows));
  };
}

void Hdf5Group::AppendRows(const std::string& path, std::map<std::string, Tensor> datasets) {
  std::erase_if(datasets, [](const auto& dataset) { return dataset.second.count() == 0; });
  const auto lock = LockHdf5();
  ReserveRoomFor(datasets, path);
  const Hdf5Group root = State::Open(path, H5F_ACC_RDWR);
  const State& file = *root.state_;
  for (auto& [name, rows] : datasets) {
    if (rows.shape().rank() == 0) rows = rows.Reshaped({1});
    if (!root.Has(name)) continue;
    const Shape stored = root.ShapeOf(name);
    Shape expected = rows.shape();
    if (stored.rank() > 0) expected[0] = stored[0];
    if (stored != expected) {
      throw FileError(R"({}: cannot append {} to "{}", which is {})", path, rows.shape(), name,
                      stored);
    }
  }
  for (const auto& [name, rows] : datasets) {
    std::vector<hsize_t> extents(rows.shape().begin(), rows.shape().end());
    if (!root.Has(name)) {
      Shape empty = rows.shape();
      empty[0] = 0;
      extents[0] = H5S_UNLIMITED;
      file.CreateDataset(name, Hdf5TypeOf(rows), SpaceFor(empty, extents.data()), ChunksFor(rows));
    }
    const Index first = root.ShapeOf(name)[0];
    const Hdf5Id dataset = file.OpenDataset(name);
    extents[0] = first + rows.shape()[0];
    file.Check(H5Dset_extent(dataset, extents.data()), "extend", name);
    file.Check(
        H5Dwrite(dataset, Hdf5TypeOf(rows), SpaceFor(rows.shape()),
                 SelectRows(dataset, first, rows.shape()), H5P_DEFAULT, FirstElementOf(rows)),
        "write", name);
  }
  file.Check(H5Fflush(file.id, H5F_SCOPE_LOCAL), "write", "/");
}

}  // namespace caffe::io

#endif  // CAFFE_HAS_HDF5
