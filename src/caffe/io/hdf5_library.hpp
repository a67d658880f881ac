// What the parts of Hdf5Group that call the HDF5 library share. Only for a build that has it.
#pragma once

#include <hdf5.h>

#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include "caffe/base/error.hpp"
#include "caffe/io/hdf5.hpp"

namespace caffe::io {

/// Most builds of HDF5 are not thread-safe, and all print their errors unless told otherwise.
std::unique_lock<std::recursive_mutex> LockHdf5();

/// The innermost cause of the call that has just failed.
std::string LastHdf5Error();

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

Hdf5Id SpaceFor(const Shape& shape, const hsize_t* limits = nullptr);

struct Hdf5Group::State {
  std::string file;
  std::string prefix;  ///< The group's path, with a final slash unless it is the root.
  Hdf5Id id;

  static Hdf5Group Root(const std::string& path, hid_t file) {
    if (file < 0) throw FileError("{}: cannot open it as HDF5: {}", path, LastHdf5Error());
    return Hdf5Group(std::make_shared<State>(State{path, "", Hdf5Id(file)}));
  }

  static Hdf5Group Open(const std::string& path, unsigned access);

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

  Hdf5Id OpenDataset(const std::string& name, hid_t access = H5P_DEFAULT) const {
    return Hdf5Id(Check(H5Dopen2(id, name.c_str(), access), "open the dataset", name));
  }

  /// Converts the elements that are `selected` of the open dataset `name`, to fill `space`.
  void ReadNumbers(const std::string& name, hid_t dataset, hid_t selected, hid_t space, hid_t type,
                   void* values) const;

  /// Without a time stamp, so that the same values make the same file.
  Hdf5Id CreateDataset(const std::string& name, hid_t type, hid_t space,
                       const Hdf5Id& properties = Hdf5Id(H5Pcreate(H5P_DATASET_CREATE))) const {
    H5Pset_obj_track_times(properties, /*track_times=*/false);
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

}  // namespace caffe::io
