// The parts of Hdf5Group that call the HDF5 library.
#include "caffe/config.hpp"
#if CAFFE_HAS_HDF5

#include <array>
#include <atomic>

#include "caffe/base/atomic_file.hpp"
#include "caffe/io/file_contents.hpp"
#include "caffe/io/hdf5_library.hpp"

namespace caffe::io {
namespace {

/// The name of a filter that the dataset's chunks go through and this HDF5 lacks; else nothing.
std::string MissingFilterOf(hid_t dataset) {
  const Hdf5Id properties(H5Dget_create_plist(dataset));
  for (int i = 0; i < H5Pget_nfilters(properties); ++i) {
    std::array<char, 64> name{};
    const H5Z_filter_t filter =
        H5Pget_filter2(properties, i, nullptr, nullptr, nullptr, name.size(), name.data(), nullptr);
    if (H5Zfilter_avail(filter) <= 0)
      return fmt::format(R"("{}" (number {}))", name.data(), filter);
  }
  return "";
}

}  // namespace

std::unique_lock<std::recursive_mutex> LockHdf5() {
  static std::recursive_mutex mutex;
  std::unique_lock lock(mutex);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  return lock;
}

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

Hdf5Id SpaceFor(const Shape& shape, const hsize_t* limits) {
  const std::vector<hsize_t> extents(shape.begin(), shape.end());
  return Hdf5Id(H5Screate_simple(shape.rank(), extents.data(), limits));
}

Hdf5Group Hdf5Group::State::Open(const std::string& path, unsigned access) {
  const Hdf5Id properties(H5Pcreate(H5P_FILE_ACCESS));
  // With locks, a reader and a writer make each other fail, and so does a file system without any.
#if H5_VERSION_GE(1, 12, 1) || (H5_VERS_MINOR == 10 && H5_VERS_RELEASE >= 7)
  H5Pset_file_locking(properties, /*use_file_locking=*/false, /*ignore_when_disabled=*/true);
#endif
  // Buffers would read more than a row for each row, and would put off writes until the file
  // closes, when a failure goes unseen.
  H5Pset_sieve_buf_size(properties, 0);
  if (access != H5F_ACC_RDONLY) H5Pset_cache(properties, 0, 0, 0, 0);
  return Root(path, H5Fopen(path.c_str(), access, properties));
}

void Hdf5Group::State::ReadNumbers(const std::string& name, hid_t dataset, hid_t selected,
                                   hid_t space, hid_t type, void* values) const {
  if (H5Dread(dataset, type, space, selected, H5P_DEFAULT, values) >= 0) return;
  std::string cause = LastHdf5Error();
  if (const std::string filter = MissingFilterOf(dataset); !filter.empty()) {
    cause = fmt::format(
        "it is compressed with the filter {}, which this HDF5 lacks. Store it with gzip, or name "
        "the folder of that filter's plug-in in HDF5_PLUGIN_PATH",
        filter);
  }
  throw FileError(R"({}: cannot read numbers from "{}{}": {})", file, prefix, name, cause);
}

Hdf5Group Hdf5Group::OpenFile(const std::string& path) {
  RejectImpostor(path, ReadFileStart(path, 256));
  const auto lock = LockHdf5();
  return State::Open(path, H5F_ACC_RDONLY);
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
  state_->ReadNumbers(name, state_->OpenDataset(name), H5S_ALL, H5S_ALL, State::TypeOf(element),
                      values);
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
