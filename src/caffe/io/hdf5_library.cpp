// The parts of Hdf5Group that call the HDF5 library.
#include "caffe/config.hpp"
#if CAFFE_HAS_HDF5

#include <hdf5.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

#include "caffe/base/atomic_file.hpp"
#include "caffe/base/error.hpp"
#include "caffe/io/file_contents.hpp"
#include "caffe/io/hdf5.hpp"

namespace caffe::io {
namespace {

/// Most builds of HDF5 are not thread-safe, and all print their errors unless told otherwise.
std::unique_lock<std::recursive_mutex> LockHdf5() {
  static std::recursive_mutex mutex;
  std::unique_lock lock(mutex);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  return lock;
}

}  // namespace

/// Owns an identifier of any kind.
class Hdf5Id {
 public:
  explicit Hdf5Id(hid_t id) : id_(id) {}
  Hdf5Id(Hdf5Id&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
  ~Hdf5Id() {
    const auto lock = LockHdf5();
    if (id_ >= 0) H5Idec_ref(id_);
  }
  operator hid_t() const { return id_; }  // NOLINT(google-explicit-constructor)

 private:
  hid_t id_;
};

namespace {

/// The innermost cause of the call that has just failed.
std::string LastHdf5Error() {
  std::string cause;
  const auto keep_first = [](unsigned depth, const H5E_error2_t* error, void* text) -> herr_t {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &cause);
  std::erase(cause, '\n');
  return cause;
}

Hdf5Id SpaceFor(const Shape& shape, const hsize_t* limits = nullptr) {
  const std::vector<hsize_t> extents(shape.begin(), shape.end());
  return Hdf5Id(H5Screate_simple(shape.rank(), extents.data(), limits));
}

/// Chunks of whole rows, of about a megabyte.
Hdf5Id ChunksFor(const Tensor& rows) {
  constexpr Index kChunkBytes = 1 << 20;
  const Index row_count = rows.shape()[0];
  std::vector<hsize_t> chunk(rows.shape().begin(), rows.shape().end());
  chunk[0] = std::clamp<Index>(kChunkBytes / (rows.bytes() / row_count), 1, row_count);
  Hdf5Id properties(H5Pcreate(H5P_DATASET_CREATE));
  H5Pset_chunk(properties, rows.shape().rank(), chunk.data());
  return properties;
}

}  // namespace

struct Hdf5Group::State {
  std::string file;
  std::string prefix;  ///< The group's path, with a final slash unless it is the root.
  Hdf5Id id;

  static Hdf5Group Root(const std::string& path, hid_t file) {
    if (file < 0) throw FileError("{}: cannot open it as HDF5: {}", path, LastHdf5Error());
    return Hdf5Group(std::make_shared<State>(State{path, "", Hdf5Id(file)}));
  }

  static hid_t TypeOf(Element element) {
    const hid_t types[] = {H5T_NATIVE_FLOAT, H5T_NATIVE_DOUBLE, H5T_NATIVE_INT32};
    return types[static_cast<int>(element)];
  }

  /// Passes on the result of a call that was to `action` the member `name`, unless it failed.
  template <typename Result>
  Result Check(Result result, std::string_view action, const std::string& name) const {
    if (result >= 0) return result;
    throw FileError(R"({}: cannot {} "{}{}": {})", file, action, prefix, name, LastHdf5Error());
  }

  Hdf5Group Member(const std::string& name, hid_t group) const {
    return Hdf5Group(std::make_shared<State>(State{file, prefix + name + "/", Hdf5Id(group)}));
  }

  Hdf5Id OpenDataset(const std::string& name) const {
    return Hdf5Id(Check(H5Dopen2(id, name.c_str(), H5P_DEFAULT), "open the dataset", name));
  }

  Hdf5Id CreateDataset(const std::string& name, hid_t type, hid_t space,
                       hid_t properties = H5P_DEFAULT) const {
    return Hdf5Id(
        Check(H5Dcreate2(id, name.c_str(), type, space, ParentsToo(), properties, H5P_DEFAULT),
              "create the dataset", name));
  }

  static Hdf5Id ParentsToo() {
    Hdf5Id properties(H5Pcreate(H5P_LINK_CREATE));
    H5Pset_create_intermediate_group(properties, 1);
    return properties;
  }
};

Hdf5Group Hdf5Group::OpenFile(const std::string& path) {
  RejectImpostor(path, ReadFileStart(path, 256));
  const auto lock = LockHdf5();
  return State::Root(path, H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT));
}

// The file is made in memory, because HDF5 does not recover from a write that fails.
void Hdf5Group::WriteFile(const std::string& path, const std::function<void(Hdf5Group&)>& write) {
  constexpr size_t kGrowthBytes = 1 << 20;
  static std::atomic<int> files_made = 0;
  std::string image;
  {
    const auto lock = LockHdf5();
    const Hdf5Id in_memory(H5Pcreate(H5P_FILE_ACCESS));
    H5Pset_fapl_core(in_memory, kGrowthBytes, /*backing_store=*/false);
    const std::string unused_name = fmt::format("{}/in-memory-{}", path, files_made++);
    Hdf5Group root =
        State::Root(path, H5Fcreate(unused_name.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, in_memory));
    write(root);
    const State& file = *root.state_;
    file.Check(H5Fflush(file.id, H5F_SCOPE_LOCAL), "write", "/");
    image.resize(file.Check(H5Fget_file_image(file.id, nullptr, 0), "write", "/"));
    file.Check(H5Fget_file_image(file.id, image.data(), image.size()), "write", "/");
  }
  caffe::WriteFile(path, image);
}

void Hdf5Group::UpdateFile(const std::string& path, const std::function<void(Hdf5Group&)>& write) {
  const auto lock = LockHdf5();
  Hdf5Group root = State::Root(path, H5Fopen(path.c_str(), H5F_ACC_RDWR, H5P_DEFAULT));
  write(root);
  root.state_->Check(H5Fflush(root.state_->id, H5F_SCOPE_LOCAL), "write", "/");
}

bool Hdf5Group::Has(const std::string& name) const {
  const auto lock = LockHdf5();
  return H5Lexists(state_->id, name.c_str(), H5P_DEFAULT) > 0;
}

bool Hdf5Group::IsGroup(const std::string& name) const {
  const auto lock = LockHdf5();
  return Hdf5Id(H5Gopen2(state_->id, name.c_str(), H5P_DEFAULT)) >= 0;
}

std::vector<std::string> Hdf5Group::Names() const {
  const auto lock = LockHdf5();
  std::vector<std::string> names;
  const auto add = [](hid_t, const char* name, const H5L_info_t*, void* list) -> herr_t {
    static_cast<std::vector<std::string>*>(list)->emplace_back(name);
    return 0;
  };
  state_->Check(H5Literate(state_->id, H5_INDEX_NAME, H5_ITER_INC, nullptr, add, &names), "list",
                "");
  return names;
}

Hdf5Group Hdf5Group::OpenGroup(const std::string& name) const {
  const auto lock = LockHdf5();
  return state_->Member(
      name, state_->Check(H5Gopen2(state_->id, name.c_str(), H5P_DEFAULT), "open the group", name));
}

Hdf5Group Hdf5Group::CreateGroup(const std::string& name) {
  const auto lock = LockHdf5();
  if (IsGroup(name)) return OpenGroup(name);
  return state_->Member(
      name, state_->Check(
                H5Gcreate2(state_->id, name.c_str(), State::ParentsToo(), H5P_DEFAULT, H5P_DEFAULT),
                "create the group", name));
}

Shape Hdf5Group::ShapeOf(const std::string& name) const {
  const auto lock = LockHdf5();
  const Hdf5Id space(H5Dget_space(state_->OpenDataset(name)));
  if (H5Sget_simple_extent_type(space) == H5S_NULL) return {0};
  std::vector<hsize_t> extents(state_->Check(H5Sget_simple_extent_ndims(space), "read", name));
  H5Sget_simple_extent_dims(space, extents.data(), nullptr);
  return {extents.begin(), extents.end()};
}

bool Hdf5Group::HoldsDoubles(const std::string& name) const {
  const auto lock = LockHdf5();
  const Hdf5Id type(H5Dget_type(state_->OpenDataset(name)));
  return H5Tget_class(type) == H5T_FLOAT && H5Tget_size(type) > sizeof(float);
}

void Hdf5Group::Read(const std::string& name, Element element, Index count, void* values) const {
  const auto lock = LockHdf5();
  if (const Shape shape = ShapeOf(name); shape.count() != count) {
    throw FileError(R"({}: the dataset "{}{}" is {}, where {} elements are expected)", state_->file,
                    state_->prefix, name, shape, count);
  }
  if (count == 0) return;
  state_->Check(H5Dread(state_->OpenDataset(name), State::TypeOf(element), H5S_ALL, H5S_ALL,
                        H5P_DEFAULT, values),
                "read numbers from", name);
}

void Hdf5Group::Write(const std::string& name, const Shape& shape, Element element, Index count,
                      const void* values) {
  if (shape.count() != count) {
    throw FileError(R"({}: cannot write "{}{}": its shape is {}, but it has {} values)",
                    state_->file, state_->prefix, name, shape, count);
  }
  const auto lock = LockHdf5();
  const hid_t type = State::TypeOf(element);
  const Hdf5Id dataset = state_->CreateDataset(name, type, SpaceFor(shape));
  if (count == 0) return;
  state_->Check(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values), "write", name);
}

void Hdf5Group::AppendTensor(const std::string& name, const Tensor& values) {
  if (values.count() == 0) return;
  const auto lock = LockHdf5();
  const Tensor rows = values.shape().rank() == 0 ? values.Reshaped({1}) : values;
  const hid_t type =
      State::TypeOf(rows.type() == DataType::kDouble ? Element::kDouble : Element::kFloat);
  const std::vector<hsize_t> added(rows.shape().begin(), rows.shape().end());
  Shape shape = rows.shape();
  if (!Has(name)) {
    std::vector<hsize_t> limits = added;
    limits[0] = H5S_UNLIMITED;
    shape[0] = 0;
    state_->CreateDataset(name, type, SpaceFor(shape, limits.data()), ChunksFor(rows));
  }
  const Shape stored = ShapeOf(name);
  if (stored.rank() > 0) shape[0] = stored[0];
  if (stored != shape) {
    throw FileError(R"({}: cannot append {} to "{}{}", which is {})", state_->file, rows.shape(),
                    state_->prefix, name, stored);
  }
  std::vector<hsize_t> start(added.size(), 0);
  std::vector<hsize_t> total = added;
  start[0] = stored[0];
  total[0] += start[0];
  const Hdf5Id dataset = state_->OpenDataset(name);
  state_->Check(H5Dset_extent(dataset, total.data()), "extend", name);
  const Hdf5Id place(H5Dget_space(dataset));
  H5Sselect_hyperslab(place, H5S_SELECT_SET, start.data(), nullptr, added.data(), nullptr);
  const void* first = WithRealType(
      rows.type(), [&]<typename T>(T) -> const void* { return rows.host<T>().data(); });
  state_->Check(H5Dwrite(dataset, type, SpaceFor(rows.shape()), place, H5P_DEFAULT, first), "write",
                name);
}

std::string Hdf5Group::ReadString(const std::string& name) const {
  const auto lock = LockHdf5();
  const Hdf5Id dataset = state_->OpenDataset(name);
  const Hdf5Id type(H5Dget_type(dataset));
  if (H5Tget_class(type) != H5T_STRING || H5Tis_variable_str(type) != 0 ||
      ShapeOf(name).count() != 1) {
    throw FileError(R"({}: "{}{}" is not one string of fixed length)", state_->file, state_->prefix,
                    name);
  }
  std::string value(H5Tget_size(type), '\0');
  state_->Check(H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, value.data()), "read", name);
  return value.substr(0, value.find('\0'));
}

void Hdf5Group::WriteString(const std::string& name, const std::string& value) {
  const auto lock = LockHdf5();
  const Hdf5Id type(H5Tcopy(H5T_C_S1));
  H5Tset_size(type, value.size() + 1);
  const Hdf5Id dataset = state_->CreateDataset(name, type, SpaceFor({}));
  state_->Check(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, value.c_str()), "write",
                name);
}

}  // namespace caffe::io

#endif  // CAFFE_HAS_HDF5
