#include <sys/stat.h>

#include <filesystem>
#include <optional>

#include "caffe/io/hdf5.hpp"
#include "caffe/io/replaced_files.hpp"
#include "caffe/io/writer_lock.hpp"
#include "caffe/layers/gradientless_layer.hpp"

namespace caffe {
namespace {

std::optional<ino_t> InodeAt(const std::string& path) {
  struct stat file {};
  return stat(path.c_str(), &file) == 0 ? std::optional(file.st_ino) : std::nullopt;
}

/// Appends its bottoms to the datasets "data" and "label" of an HDF5 file, which is complete and
/// closed after every pass. The first pass starts the file, and keeps an earlier one aside; layers
/// that were set up before that pass share the new one. In a parallel run, only rank 0 writes.
class Hdf5OutputLayer final : public GradientlessLayer {
 public:
  explicit Hdf5OutputLayer(LayerBase& owner)
      : GradientlessLayer(owner, {.bottoms = Arity::Exactly(2), .tops = Arity::Exactly(0)}) {}

  void SetUp(Blobs /*bottom*/, Blobs /*top*/) override {
    if (writes_) CheckWritable(path());
    earlier_file_ = InodeAt(path());
  }

  void Reshape(Blobs bottom, Blobs /*top*/) override {
    const auto rows = [&](int i) {
      return bottom[i].shape().rank() > 0 ? bottom[i].shape()[0] : 1;
    };
    if (rows(0) != rows(1)) {
      throw ConfigError("the data ({}) and the labels ({}) need the same extent on axis 0",
                        bottom[0].shape(), bottom[1].shape());
    }
  }

  void Forward(Context& /*ctx*/, Blobs bottom, Blobs /*top*/) override {
    if (!writes_) return;
    const Tensor data = bottom[0].data().ReadHost();
    const Tensor labels = bottom[1].data().ReadHost();
    const auto lock = WithContext(path(), [&] { return io::WriterLock::Acquire(path()); });
    const std::scoped_lock turn(lock->turn());
    if (const std::optional<ino_t> file = InodeAt(path()); !file || file == earlier_file_) {
      StartFile();
    }
    earlier_file_.reset();
    io::Hdf5Group::AppendRows(path(), {{"data", data}, {"label", labels}});
  }

 private:
  const std::string& path() const { return settings().hdf5_output_param().file_name(); }

  void StartFile() const {
    PendingPath file(path());
    std::error_code absent;
    if (std::filesystem::is_other(file.place(), absent)) {
      throw FileError("{}: is a pipe or a device, but HDF5 needs a file", path());
    }
    WithContext(path(), [&] {
      io::Hdf5Group::WriteFile(file.temporary(), [](io::Hdf5Group& /*root*/) {});
    });
    io::CommitKeepingReplaced({&file});
  }

  std::optional<ino_t> earlier_file_;
  bool writes_ = Caffe::root_solver();
};

CAFFE_REGISTER_LAYER(HDF5Output, Hdf5OutputLayer);

}  // namespace
}  // namespace caffe
