#include "caffe/blob.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

#include "caffe/base/error.hpp"
#include "caffe/core/variable.hpp"

namespace caffe {
namespace {

static_assert(kMaxBlobAxes == Variable::kMaxAxes);

/// Users' layers keep indices and masks in blobs of integers. Those never leave the host.
template <typename T>
std::span<T> ElementsOf(const Tensor& tensor) {
  using Stored = std::conditional_t<std::is_integral_v<T>, std::int32_t, T>;
  static_assert(sizeof(Stored) == sizeof(T));
  const std::span<Stored> stored = tensor.host<Stored>();
  return {reinterpret_cast<T*>(stored.data()), stored.size()};
}

template <typename T>
std::span<const T> HostValues(const Array& array) {
  return ElementsOf<T>(array.ReadHost());
}

/// Programs write blobs through a mutable pointer, so one that was not kept starts again from zero.
Array& Revived(Array& array) {
  if (array.is_discarded()) array.SetZero();
  return array;
}

template <typename T>
std::span<T> MutableHostValues(Array& array) {
  return ElementsOf<T>(Revived(array).ModifyHost());
}

template <typename T, typename Term>
T SumOf(const Array& array, Term term) {
  const std::span<const T> values = HostValues<T>(array);
  return static_cast<T>(
      std::transform_reduce(values.begin(), values.end(), 0.0, std::plus(), term));
}

constexpr auto kMagnitude = [](double value) { return std::abs(value); };
constexpr auto kSquare = [](double value) { return value * value; };

}  // namespace

BlobBase::BlobBase(Element element) {
  constexpr DataType kTypes[] = {DataType::kFloat, DataType::kDouble, DataType::kInt32};
  variable_ = std::make_unique<Variable>(kTypes[static_cast<int>(element)]);
}

BlobBase::~BlobBase() = default;

void BlobBase::Reshape(const std::vector<int>& shape) {
  variable_->Reshape(Shape(shape.begin(), shape.end()));
}

void BlobBase::Reshape(const BlobShape& shape) {
  variable_->Reshape(Shape(shape.dim().begin(), shape.dim().end()));
}

void BlobBase::Reshape(int num, int channels, int height, int width) {
  variable_->Reshape({num, channels, height, width});
}

const std::vector<int>& BlobBase::shape() const { return variable_->int_shape(); }

int BlobBase::CanonicalAxisIndex(int axis) const { return variable_->shape().CanonicalAxis(axis); }

std::string BlobBase::shape_string() const {
  std::string text;
  for (const int extent : shape()) text += fmt::format("{} ", extent);
  return fmt::format("{}({})", text, count());
}

int BlobBase::count() const { return static_cast<int>(variable_->count()); }

int BlobBase::count(int start_axis, int end_axis) const {
  if (start_axis < 0 || start_axis > end_axis || end_axis > num_axes()) {
    throw ConfigError("a blob of shape {} has no axes [{}, {})", variable_->shape(), start_axis,
                      end_axis);
  }
  return static_cast<int>(variable_->shape().count(start_axis, end_axis));
}

int BlobBase::LegacyShape(int axis) const {
  if (num_axes() > 4) {
    throw ConfigError(
        "num, channels, height and width are for blobs of up to 4 axes, not {}. Use shape.",
        variable_->shape());
  }
  return axis >= num_axes() || axis < -num_axes() ? 1 : shape(axis);
}

// Caffe programs take offsets one past the end of an axis, so an index may equal its extent.
int BlobBase::offset(int n, int c, int h, int w) const {
  int position = 0;
  int axis = 0;
  for (const int index : {n, c, h, w}) {
    const int extent = LegacyShape(axis++);
    if (index < 0 || index > extent) {
      throw ConfigError("({}, {}, {}, {}) lies outside a blob of shape {}", n, c, h, w,
                        variable_->shape());
    }
    position = position * extent + index;
  }
  return position;
}

int BlobBase::offset(const std::vector<int>& indices) const {
  int position = 0;
  for (int axis = 0; axis < std::max<Index>(num_axes(), std::ssize(indices)); ++axis) {
    const bool is_given = axis < std::ssize(indices);
    if (is_given && (indices[axis] < 0 || indices[axis] >= shape(axis))) {
      throw ConfigError("index {} on axis {} lies outside a blob of shape {}", indices[axis], axis,
                        variable_->shape());
    }
    position = position * shape(axis) + (is_given ? indices[axis] : 0);
  }
  return position;
}

bool BlobBase::ShapeEquals(const BlobProto& other) const {
  return ShapeMatches(other, variable_->shape());
}

void BlobBase::FromProto(const BlobProto& proto, bool reshape) {
  if (reshape) {
    variable_->Reshape(ShapeOf(proto));
  } else if (!ShapeEquals(proto)) {
    throw ConfigError("a stored blob of shape {} does not fit one of shape {}", ShapeOf(proto),
                      variable_->shape());
  }
  ReadValues(proto, *variable_);
}

void BlobBase::ToProto(BlobProto* proto, bool write_diff) const {
  WriteProto(*variable_, write_diff, *proto);
}

template <typename Dtype>
Blob<Dtype>::Blob()
    : BlobBase(std::is_integral_v<Dtype>       ? Element::kInteger
               : std::is_same_v<Dtype, double> ? Element::kDouble
                                               : Element::kFloat) {}

template <typename Dtype>
const Dtype* Blob<Dtype>::cpu_data() const {
  return ElementsOf<Dtype>(variable().data().LendForReading()).data();
}

template <typename Dtype>
const Dtype* Blob<Dtype>::cpu_diff() const {
  return ElementsOf<Dtype>(variable().diff().LendForReading()).data();
}

template <typename Dtype>
Dtype* Blob<Dtype>::mutable_cpu_data() {
  return ElementsOf<Dtype>(Revived(variable().data()).LendForWriting()).data();
}

template <typename Dtype>
Dtype* Blob<Dtype>::mutable_cpu_diff() {
  return ElementsOf<Dtype>(Revived(variable().diff()).LendForWriting()).data();
}

template <typename Dtype>
void Blob<Dtype>::set_cpu_data(Dtype* data) {
  if (data == nullptr) throw ConfigError("set_cpu_data was given a null pointer");
  variable().data().Borrow(data);
}

template <typename Dtype>
void Blob<Dtype>::CopyFrom(const Blob& source, bool copy_diff, bool reshape) {
  const Variable& from = source.variable();
  Variable& to = variable();
  if (reshape) to.Reshape(from.shape());
  if (to.shape() != from.shape()) {
    throw ConfigError("cannot copy a blob of shape {} to one of shape {} without `reshape`",
                      from.shape(), to.shape());
  }
  const Context ctx =
      std::is_integral_v<Dtype> ? Context::Host(to.type()) : Context::Current(to.type());
  (copy_diff ? to.diff() : to.data()).CopyFrom(ctx, copy_diff ? from.diff() : from.data());
}

template <typename Dtype>
void Blob<Dtype>::ShareData(const Blob& other) {
  variable().data().Share(other.variable().data());
}

template <typename Dtype>
void Blob<Dtype>::ShareDiff(const Blob& other) {
  variable().diff().Share(other.variable().diff());
}

template <typename Dtype>
void Blob<Dtype>::Update() {
  const std::span<Dtype> data = MutableHostValues<Dtype>(variable().data());
  std::ranges::transform(data, HostValues<Dtype>(variable().diff()), data.begin(), std::minus());
}

template <typename Dtype>
Dtype Blob<Dtype>::asum_data() const {
  return SumOf<Dtype>(variable().data(), kMagnitude);
}

template <typename Dtype>
Dtype Blob<Dtype>::asum_diff() const {
  return SumOf<Dtype>(variable().diff(), kMagnitude);
}

template <typename Dtype>
Dtype Blob<Dtype>::sumsq_data() const {
  return SumOf<Dtype>(variable().data(), kSquare);
}

template <typename Dtype>
Dtype Blob<Dtype>::sumsq_diff() const {
  return SumOf<Dtype>(variable().diff(), kSquare);
}

template <typename Dtype>
void Blob<Dtype>::scale_data(Dtype factor) {
  for (Dtype& value : MutableHostValues<Dtype>(variable().data())) value *= factor;
}

template <typename Dtype>
void Blob<Dtype>::scale_diff(Dtype factor) {
  for (Dtype& value : MutableHostValues<Dtype>(variable().diff())) value *= factor;
}

INSTANTIATE_CLASS(Blob);
template class Blob<int>;
template class Blob<unsigned int>;

}  // namespace caffe
