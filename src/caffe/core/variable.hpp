#pragma once

#include <vector>

#include "caffe/core/array.hpp"
#include "caffe/element_type.hpp"

namespace caffe {

class BlobProto;

/// The untemplated inside of a Blob: a shape, values and their gradient.
class Variable {
 public:
  static constexpr int kMaxAxes = 32;

  /// Has no axes and no elements until it is reshaped.
  explicit Variable(DataType type) : data_(type), diff_(type) {}
  Variable(DataType type, const Shape& shape) : Variable(type) { Reshape(shape); }

  const Shape& shape() const { return data_.shape(); }
  /// The shape as Caffe's API gives it.
  const std::vector<int>& int_shape() const { return int_shape_; }
  Index count() const { return data_.count(); }
  DataType type() const { return data_.type(); }

  /// Throws ConfigError for a negative extent, over kMaxAxes axes, or 2^31 elements or more.
  static void CheckShape(const Shape& shape);
  /// Checks the shape first.
  void Reshape(const Shape& shape);

  /// These two are set by the layer whose top this is, when that is set up.
  ElementType element_type() const { return element_type_; }
  /// Whether the values follow from shapes alone. They are then there after each Reshape.
  bool is_folded() const { return is_folded_; }
  void Declare(ElementType element_type, bool is_folded) {
    element_type_ = element_type;
    is_folded_ = is_folded;
  }
  bool has_gradient() const { return element_type_ == ElementType::kReal && !is_folded_; }

  Array& data() { return data_; }
  Array& diff() { return diff_; }
  const Array& data() const { return data_; }
  const Array& diff() const { return diff_; }

 private:
  Array data_;
  Array diff_;
  std::vector<int> int_shape_;
  ElementType element_type_ = ElementType::kReal;
  bool is_folded_ = false;
};

/// The shape that `proto` states, in either of its spellings.
Shape ShapeOf(const BlobProto& proto);
/// Whether `proto` has this shape. Old files pad shapes to four axes with leading ones.
bool ShapeMatches(const BlobProto& proto, const Shape& shape);
/// Takes the values of `proto`, and its diff if it has one. Throws ConfigError unless they are as
/// many as `variable` holds.
void ReadValues(const BlobProto& proto, Variable& variable);
void WriteProto(const Variable& variable, bool with_diff, BlobProto& proto);

}  // namespace caffe
