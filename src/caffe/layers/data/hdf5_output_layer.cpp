#include "caffe/io/hdf5.hpp"
#include "caffe/layers/gradientless_layer.hpp"

namespace caffe {
namespace {

/// Appends its bottoms to the datasets "data" and "label" of a new HDF5 file, which is complete and
/// closed after every pass. In a parallel run, only rank 0 writes.
class Hdf5OutputLayer final : public GradientlessLayer {
 public:
  explicit Hdf5OutputLayer(LayerBase& owner)
      : GradientlessLayer(owner, {.bottoms = Arity::Exactly(2), .tops = Arity::Exactly(0)}) {}

  void SetUp(Blobs /*bottom*/, Blobs /*top*/) override {
    if (writes_) io::Hdf5Group::WriteFile(path(), [](io::Hdf5Group& /*root*/) {});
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
    io::Hdf5Group::UpdateFile(path(), [&](io::Hdf5Group& root) {
      root.AppendTensor("data", data);
      root.AppendTensor("label", labels);
    });
  }

 private:
  const std::string& path() const { return settings().hdf5_output_param().file_name(); }

  bool writes_ = Caffe::root_solver();
};

CAFFE_REGISTER_LAYER(HDF5Output, Hdf5OutputLayer);

}  // namespace
}  // namespace caffe
