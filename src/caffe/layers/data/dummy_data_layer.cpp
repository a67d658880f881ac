#include "caffe/layers/builtin_layer.hpp"
#include "caffe/layers/fill.hpp"

namespace caffe {
namespace {

/// The entry for a top in a list that has one for each top, or one for all.
template <typename List>
decltype(auto) EntryForTop(const List& list, std::string_view field, int index, int tops) {
  if (list.size() != 1 && list.size() != tops) {
    throw ConfigError(
        "dummy_data_param has {} `{}` for {} tops. Give one for each, or one for all.", list.size(),
        field, tops);
  }
  return list[list.size() == 1 ? 0 : index];
}

/// Tops from fillers. A constant one is filled once; a random one anew on every pass.
class DummyDataLayer final : public BuiltinLayer {
 public:
  explicit DummyDataLayer(LayerBase& owner)
      : BuiltinLayer(owner, {.bottoms = Arity::Exactly(0),
                             .tops = Arity::AtLeast(1),
                             .backward_reads_tops = false}) {}

  void SetUp(Blobs /*bottom*/, Blobs top) override {
    for (int i = 0; i < top.size(); ++i) {
      top[i].Reshape(ShapeOfTop(i, top.size()));
      FillArray(FillerOfTop(i, top.size()), NextRandomKey(), top[i].data());
    }
  }

  void Reshape(Blobs /*bottom*/, Blobs /*top*/) override {}

  void Forward(Context& /*ctx*/, Blobs /*bottom*/, Blobs top) override {
    const RandomKey key = NextRandomKey();
    for (int i = 0; i < top.size(); ++i) {
      const FillerParameter& filler = FillerOfTop(i, top.size());
      if (filler.type() != "constant" || top[i].data().is_discarded()) {
        FillArray(filler, key.Derive(i), top[i].data());
      }
    }
  }

 private:
  Shape ShapeOfTop(int index, int tops) const {
    const DummyDataParameter& dummy = settings().dummy_data_param();
    if (dummy.num().empty() && dummy.channels().empty() && dummy.height().empty() &&
        dummy.width().empty()) {
      const auto& extents = EntryForTop(dummy.shape(), "shape", index, tops).dim();
      return {extents.begin(), extents.end()};
    }
    if (!dummy.shape().empty()) {
      throw ConfigError("dummy_data_param has both `shape` and num, channels, height or width");
    }
    return {EntryForTop(dummy.num(), "num", index, tops),
            EntryForTop(dummy.channels(), "channels", index, tops),
            EntryForTop(dummy.height(), "height", index, tops),
            EntryForTop(dummy.width(), "width", index, tops)};
  }

  const FillerParameter& FillerOfTop(int index, int tops) const {
    const auto& fillers = settings().dummy_data_param().data_filler();
    if (fillers.empty()) return FillerParameter::default_instance();
    return EntryForTop(fillers, "data_filler", index, tops);
  }
};

CAFFE_REGISTER_LAYER(DummyData, DummyDataLayer);

}  // namespace
}  // namespace caffe
