#include "caffe/graph/ops/broadcasting.hpp"
#include "caffe/graph/ops/parts.hpp"
#include "caffe/graph/ops/take.hpp"
#include "caffe/graph/ops/views.hpp"
#include "caffe/layers/lowering/traced_layer.hpp"

namespace caffe {
namespace {

/// Samples the first bottom's images at the places in the second, whose last axis has x, y and so
/// on, each from -1 to 1.
class GridSampleLayer final : public TracedLayer {
 public:
  explicit GridSampleLayer(LayerBase& owner)
      : TracedLayer(owner, {.bottoms = Arity::Exactly(2)}),
        given_(settings().grid_sample_param()) {}

  Values Lower(const Values& bottom, const Values& /*param*/) const override {
    const Shape x = bottom[0].shape();
    const Shape grid = bottom[1].shape();
    const int axes = x.rank() - 2;
    if (axes < 1 || axes > 3 || grid.rank() != x.rank() || grid[0] != x[0] ||
        grid[axes + 1] != axes) {
      throw ConfigError("the grid ({}) does not fit images of shape {}", grid, x);
    }
    const ops::Picks picks{x[0], x.count(2), grid.count(1, axes + 1), x[1], true};
    const Shape samples{picks.outer, picks.picks, picks.inner};
    const Value pixels = Permute(graph::Reshape(bottom[0], {x[0], x[1], picks.rows}), {0, 2, 1});
    const Value places = graph::Reshape(InFullPrecision(bottom[1]), {x[0], picks.picks, axes});
    Value sum;
    for (const auto& [pixel, weight] : Corners(x, Cut(places, 2, std::vector<Index>(axes, 1)))) {
      const Value term = Take(picks, pixels, pixel, samples) * Expand(weight, samples);
      sum = sum ? sum + term : term;
    }
    return {graph::Reshape(Permute(sum, {0, 2, 1}), x.Axes(0, 2).Append(grid.Axes(1, axes + 1)))};
  }

 private:
  /// For each sample, a pixel's number and its weight.
  struct Corner {
    Value pixel;
    Value weight;
  };

  std::vector<Corner> Corners(const Shape& images, const Values& places) const {
    const auto everywhere = [&](double value) {
      return Constant(places[0].graph(), places[0].shape(), value);
    };
    std::vector<Corner> corners = {{everywhere(0), everywhere(1)}};
    for (int axis = 2; axis < images.rank(); ++axis) {
      const auto extent = static_cast<double>(images[axis]);
      std::vector<Corner> finer;
      for (const Corner& side : Neighbours(places[images.rank() - 1 - axis], extent)) {
        const Value is_inside = (side.pixel > -1) * (side.pixel < extent);
        for (const Corner& corner : corners) {
          finer.push_back({corner.pixel * extent + Select(is_inside, side.pixel, 0),
                           corner.weight * Select(is_inside, side.weight, 0)});
        }
      }
      corners = std::move(finer);
    }
    return corners;
  }

  /// Along one axis.
  std::vector<Corner> Neighbours(Value place, double extent) const {
    const double low = given_.align_corners() ? 0 : -0.5;
    const double span = extent - 1 - 2 * low;
    Value x = (place + 1) * (span / 2);
    if (given_.outside() == GridSampleParameter::REFLECTION && span > 0) {
      x = span - Abs(Remainder(Abs(x), 2 * span) - span);
    }
    x = x + low;
    if (given_.outside() != GridSampleParameter::ZEROS) x = Min(Max(x, 0), extent - 1);
    if (given_.mode() == GridSampleParameter::NEAREST) {
      return {{Round(x), Constant(x.graph(), x.shape(), 1)}};
    }
    const Value before = Floor(x);
    return {{before, 1 - (x - before)}, {before + 1, x - before}};
  }

  const GridSampleParameter& given_;
};

CAFFE_REGISTER_LAYER(GridSample, GridSampleLayer);

}  // namespace
}  // namespace caffe
