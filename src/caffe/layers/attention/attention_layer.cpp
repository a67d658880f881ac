#include "caffe/graph/ops/attention.hpp"

#include <cmath>
#include <limits>

#include "caffe/graph/ops/broadcasting.hpp"
#include "caffe/graph/ops/views.hpp"
#include "caffe/layers/lowering/traced_layer.hpp"

namespace caffe {
namespace {

/// Takes queries, keys, values and an optional mask: reals to add to the scores, or bools that say
/// which keys a query sees. Keys and values may have fewer heads, each of which then serves
/// consecutive heads of the queries.
class AttentionLayer final : public TracedLayer {
 public:
  explicit AttentionLayer(LayerBase& owner)
      : TracedLayer(owner, {.bottoms = {3, 4}}), given_(settings().attention_param()) {}

  Values Lower(const Values& given, const Values& /*param*/) const override {
    CheckRanks(given);
    const Values bottom = given_.has_num_heads() ? given : WithCommonBatch(given);
    const Shape q = bottom[0].shape();
    const Index width = given_.has_num_heads() ? q[2] / given_.num_heads() : q[q.rank() - 1];
    const Value queries = ByHeads(bottom[0], given_.num_heads());
    const Index key_heads = width > 0 ? bottom[1].shape().count(2) / width : 1;
    const Value keys = ByHeads(bottom[1], key_heads);
    const Value values = ByHeads(bottom[2], key_heads);
    const Shape rows = queries.shape();
    const auto fits = [&](const Shape& other) {
      return other[0] == rows[0] && other[1] == keys.shape()[1] &&
             rows[2] % std::max<Index>(other[2], 1) == 0;
    };
    if (!fits(keys.shape()) || !fits(values.shape()) || keys.shape()[3] != width) {
      throw ConfigError("queries ({}), keys ({}) and values ({}) do not fit together", q,
                        bottom[1].shape(), bottom[2].shape());
    }
    const Shape batch = q.Axes(0, given_.has_num_heads() ? 1 : std::max(q.rank() - 3, 0));
    const Value mask = bottom.size() > 3
                           ? MaskFor(bottom[3], batch.Append({rows[2], rows[1], keys.shape()[1]}))
                           : Value();
    const double scale = given_.has_scale() ? given_.scale() : 1 / std::sqrt(width);
    const Value y = Attend(queries, WithHeads(keys, rows[2]), WithHeads(values, rows[2]), mask,
                           scale, given_.causal());
    if (given_.has_num_heads()) return {graph::Reshape(y, {q[0], q[1], y.shape().count(2)})};
    return {
        graph::Reshape(Permute(y, {0, 2, 1, 3}), q.Axes(0, q.rank() - 1).Append({y.shape()[3]}))};
  }

 private:
  void CheckRanks(const Values& bottom) const {
    const int rank = bottom[0].shape().rank();
    if (given_.has_num_heads() && (rank != 3 || given_.num_heads() == 0)) {
      throw ConfigError("num_heads must be positive, and the queries ({}) batch x length x width",
                        bottom[0].shape());
    }
    if (rank < 2 || bottom[1].shape().rank() != rank || bottom[2].shape().rank() != rank) {
      throw ConfigError("queries, keys and values need the same number of axes, and at least two");
    }
  }

  /// Broadcasts the axes before the heads, and a single head of the queries.
  static Values WithCommonBatch(Values bottom) {
    const int rank = bottom[0].shape().rank();
    const int heads = rank - 3;
    if (heads < 0) return bottom;
    Shape batch;
    Index most_heads = 1;
    for (const Value& x : bottom) {
      const Shape shape = graph::WithLeadingOnes(x.shape(), rank);
      batch = graph::CommonShape(batch, shape.Axes(0, heads));
      most_heads = std::max(most_heads, shape[heads]);
    }
    for (int i = 0; i < 3; ++i) {
      Shape shape = batch.Append(bottom[i].shape().Axes(heads, rank));
      if (i == 0 && shape[heads] == 1) shape[heads] = most_heads;
      bottom[i] = Expand(bottom[i], shape);
    }
    return bottom;
  }

  /// As batch x length x heads x width. `heads` counts only with `num_heads`.
  Value ByHeads(Value x, Index heads) const {
    const Shape shape = graph::WithLeadingOnes(x.shape(), 3);
    if (!given_.has_num_heads()) {
      const int first = shape.rank() - 3;
      return Permute(
          graph::Reshape(x, Shape{shape.count(0, first)}.Append(shape.Axes(first, shape.rank()))),
          {0, 2, 1, 3});
    }
    if (heads < 1 || shape[2] % heads != 0) {
      throw ConfigError("a bottom of shape {} cannot be cut into {} heads", shape, heads);
    }
    return graph::Reshape(x, {shape[0], shape[1], heads, shape[2] / heads});
  }

  static Value WithHeads(Value x, Index heads) {
    const Shape shape = x.shape();
    if (shape[2] == heads || shape[2] == 0) return x;
    return graph::Reshape(Tile(x, 3, heads / shape[2]), {shape[0], shape[1], heads, shape[3]});
  }

  /// With four axes, and still small where it is the same for all.
  Value MaskFor(Value mask, const Shape& scores) const {
    if (graph::CommonShape(mask.shape(), scores) != scores) {
      throw ConfigError("the mask ({}) does not broadcast to the scores ({})", mask.shape(),
                        scores);
    }
    if (type_of_bottom(3) != ElementType::kReal) {
      mask = Select(mask, 0, -std::numeric_limits<double>::infinity());
    }
    const int first = scores.rank() - 3;
    const Shape given = graph::WithLeadingOnes(mask.shape(), scores.rank());
    const Shape batch = (given.count(0, first) == 1 ? given : scores).Axes(0, first);
    const Shape rest = given.Axes(first, given.rank());
    return graph::Reshape(Expand(mask, batch.Append(rest)), Shape{batch.count()}.Append(rest));
  }

  const AttentionParameter& given_;
};

CAFFE_REGISTER_LAYER(Attention, AttentionLayer);

}  // namespace
}  // namespace caffe
