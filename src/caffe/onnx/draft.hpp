// A net in the making. Each layer is set up as it is added, on inputs of example sizes, so the
// layers themselves say what ranks and types come out, and work out whatever is constant.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "caffe/blob.hpp"
#include "caffe/core/variable.hpp"
#include "caffe/onnx/extent.hpp"
#include "caffe/proto/caffe.pb.h"

namespace caffe::onnx {

class Draft;
struct DraftLayer;

struct DraftBlob {
  const Variable& example() const { return blob->variable(); }
  const Shape& shape() const { return example().shape(); }
  int rank() const { return shape().rank(); }
  Index count() const { return example().count(); }
  ElementType type() const { return example().element_type(); }
  bool is_real() const { return type() == ElementType::kReal; }
  /// These two are for a folded blob.
  std::vector<double> values() const { return example().data().ReadExact(); }
  std::vector<Index> integers() const;
  /// Null unless it comes from a layer of that type.
  const DraftLayer* MadeBy(std::string_view type) const;

  Draft* draft;
  std::shared_ptr<Blob<float>> blob;
  Extents extents;
  /// The values of a short list of integers that follows from shapes.
  std::optional<Extents> contents = std::nullopt;
  /// Null for values that are simply stated.
  const DraftLayer* maker = nullptr;
  /// The example's values are those for every input.
  bool is_constant = false;
  /// A constant that training may change, or one that follows from such.
  bool is_weight = false;
  /// The model's name for it, if any, and how many of the model's nodes and outputs read it.
  std::string name = {};
  int readers = 0;
  /// For a constant matrix, once asked for.
  DraftBlob* transpose = nullptr;
  /// For what QuantizeLinear gave: the top of the Quantize layer that makes reals of it again.
  DraftBlob* rounded = nullptr;
  /// For a constant that DequantizeLinear gave, or that follows from one: the scales that it had.
  std::vector<float> scales = {};
};

/// The draft owns the blobs.
using Operand = DraftBlob*;
using Operands = std::vector<Operand>;

struct DraftLayer {
  /// Without bottoms, tops and blobs. The name is a suggestion.
  LayerParameter settings;
  Operands bottoms;
  Operands tops;
  /// Constants, each in the shape that the layer declares.
  Operands params;
};

/// Errors of layers that do not take their bottoms are ConfigErrors.
class Draft {
 public:
  using Configure = std::function<void(LayerParameter&)>;

  Operand Input(const std::string& name, ElementType type, const Shape& example, Extents extents);
  /// `values` is folded. Any that the list leaves out are 0.
  Operand Constant(std::shared_ptr<Blob<float>> values);
  Operand Constant(const Shape& shape, const std::vector<double>& values,
                   ElementType type = ElementType::kReal);
  Operand Integers(const std::vector<Index>& values);
  /// The same values as another constant, and as much a weight.
  Operand Restated(Operand constant, const Shape& shape);

  /// `params` need only have the right counts.
  Operands Add(const std::string& type, const Operands& bottoms, const Configure& configure,
               int tops, const Operands& params = {});
  Operand Add(const std::string& type, const Operands& bottoms, const Configure& configure = {}) {
    return Add(type, bottoms, configure, 1)[0];
  }
  Operand Add(const std::string& type, const Operands& bottoms, const LayerParameter& settings) {
    return Add(type, bottoms, [&](LayerParameter& layer) { layer = settings; });
  }

  Extent NewUnknown() { return {1, {unknowns_++}}; }
  /// Stands for the batch size of a model that states one, in case it can take others.
  const Extent& stated_batch() const { return stated_batch_; }
  /// Layers from now on are named after this.
  void set_scope(std::string name) { scope_ = std::move(name); }
  const std::deque<DraftLayer>& layers() const { return layers_; }
  /// Drops the layers after the first `count`. Their tops must not be used again.
  void Forget(size_t count) { layers_.resize(count); }

 private:
  void SettleConstants(DraftLayer& layer);

  std::deque<DraftBlob> blobs_;
  std::deque<DraftLayer> layers_;
  int unknowns_ = 0;
  Extent stated_batch_ = NewUnknown();
  std::string scope_;
};

}  // namespace caffe::onnx
