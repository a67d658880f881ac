#include <algorithm>
#include <bit>
#include <optional>
#include <vector>

#include "caffe/ops/map/channel_walk.hpp"
#include "caffe/ops/map/map.hpp"
#include "caffe/ops/norm/row_norm.hpp"
#include "caffe/runtime/sub_group.hpp"

namespace caffe::ops {
namespace {

constexpr std::string_view kRowNormFile = "ops/norm/row_norm.cl";
constexpr Kernel<Index, Index, In, In, Real, In, Out, Out> kNormalizeRows{kRowNormFile,
                                                                          "normalize_rows"};
constexpr Kernel<Index, Index, In, In, In, In, Out, Out> kNormalizeRowsGradient{
    kRowNormFile, "normalize_rows_gradient"};

constexpr std::string_view kHeldRowsFile = "ops/norm/row_norm_held.cl";
constexpr Kernel<Index, Index, Index, In, In, Real, In, Out, Out> kNormalizeHeldRows{
    kHeldRowsFile, "normalize_held_rows"};
constexpr Kernel<Index, Index, Index, In, In, In, In, In, Out, Out, Out, Out>
    kNormalizeHeldRowsGradient{kHeldRowsFile, "normalize_held_rows_gradient"};

constexpr Index kRowNormItems = 64;

Specialization ForRowsOf(const Tensor& x, std::initializer_list<In> tensors) {
  return Specialization(x.type())
      .Define("ITEMS", kRowNormItems)
      .Define("WIDTH", VectorWidth(x.shape()[1], tensors));
}

/// A launch of row_norm_held.cl.
struct HeldRows {
  /// Nothing if the rows are too long for a group's registers.
  static std::optional<HeldRows> For(const Context& ctx, const KernelName& kernel,
                                     Specialization base, const Shape& matrix, Index width) {
    if (ctx.on_host()) return std::nullopt;
    const DeviceInfo& device = ctx.device_info();
    const Index items = std::min<Index>(StreamingGroupSize(device), 128);
    // The gradient needs some six registers for each element that a lane holds.
    const bool has_many_registers = device.vendor == Vendor::kNvidia && device.is_gpu;
    const Index most_vectors = std::min<Index>((has_many_registers ? 32 : 8) / width, 8);
    const Index vectors = matrix[1] / width;
    const auto fewest_lanes = static_cast<size_t>(CeilDiv(vectors, most_vectors));
    const Index lanes = std::max<Index>(static_cast<Index>(std::bit_ceil(fewest_lanes)), 4);
    if (lanes > items) return std::nullopt;
    base.Define("WIDTH", width)
        .Define("LANES", lanes)
        .Define("SUB_GROUPS", items / lanes)
        .Define("VECTORS", CeilDiv(vectors, lanes));
    for (const SubGroupMapping mapping : SubGroupMappings(device, lanes)) {
      if (mapping == SubGroupMapping::kPtx && lanes > 32) continue;
      Specialization specialization = base;
      specialization.Define("MAPPING", static_cast<Index>(mapping));
      if (ctx.device()->Refusal(kernel, specialization, items)) continue;
      return HeldRows{specialization, items, CeilDiv(matrix[0], items / lanes)};
    }
    return std::nullopt;
  }

  Specialization specialization;
  Index items;
  /// With one row for each sub-group.
  Index groups;
};

std::optional<RowNormSums> GradientOfHeldRows(const Context& ctx, const RowNorm& norm,
                                              const RowNormGradients& gradients) {
  /// As many as fit a multiprocessor's registers. More would only leave more parts to add up.
  constexpr Index kGroupsOfAUnit = 3;
  const auto& [dy, residual, dx, sums_for_factors, sums_for_offsets, sums_dx] = gradients;
  const Index bits = (sums_for_factors ? 1 : 0) | (sums_for_offsets ? 2 : 0) | (sums_dx ? 4 : 0);
  const Shape& shape = dx.shape();
  const std::optional<HeldRows> held =
      HeldRows::For(ctx, kNormalizeHeldRowsGradient,
                    Specialization(dx.type()).Define("SUMS", bits).Define("ADDS", residual ? 1 : 0),
                    shape, VectorWidth(shape[1], {dx, norm.x, norm.factors, dy, residual}));
  if (!held) return std::nullopt;

  const Index most = bits == 0 ? held->groups : kGroupsOfAUnit * ctx.device_info().compute_units;
  const Index groups = CeilDiv(held->groups, CeilDiv(held->groups, most));
  const auto parts = [&](bool is_wanted) {
    return is_wanted ? ctx.Allocate({groups, shape[1]}, norm.statistics.type()) : Tensor();
  };
  RowNormSums sums{parts(sums_for_factors), parts(sums_for_offsets), parts(sums_dx)};
  ctx.Launch(kNormalizeHeldRowsGradient, held->specialization, Grid::Groups(groups, held->items),
             shape[0], shape[1], norm.centres ? 1 : 0, norm.x, norm.factors, norm.statistics, dy,
             residual, dx, sums.factors, sums.offsets, sums.dx);
  return sums;
}

/// Adds the residual and takes the sums, in a pass of their own. The columns of `factor_terms` add
/// up to the factors' gradient.
RowNormSums FinishRowGradient(const Context& ctx, const RowNormGradients& gradients,
                              const Tensor& factor_terms) {
  const Tensor& dx = gradients.dx;
  Formula formula;
  std::vector<MapInput> inputs;
  std::vector<MapOutput> outputs;
  std::vector<Tensor*> targets;
  RowNormSums sums;
  const auto read = [&](const Tensor& tensor) {
    inputs.push_back({Role::kElements, tensor});
    return formula.Input(static_cast<int>(inputs.size()) - 1);
  };
  const auto add_up = [&](int term, Tensor& target) {
    outputs.push_back({.role = Role::kPartialSums, .term = term, .count = dx.shape()[1]});
    targets.push_back(&target);
  };
  if (gradients.sums_for_factors) add_up(read(factor_terms), sums.factors);
  if (gradients.sums_for_offsets) add_up(read(gradients.dy), sums.offsets);
  int result = gradients.residual || gradients.sums_dx ? read(dx) : -1;
  if (gradients.residual) result = formula.Apply(Primitive::kAdd, result, read(gradients.residual));
  if (gradients.sums_dx) add_up(result, sums.dx);
  if (gradients.residual) outputs.push_back({Role::kElements, result, dx});
  if (outputs.empty()) return sums;

  Map(ctx, {dx.shape(), dx.format(), {1, 2}}, formula, inputs, outputs);
  for (size_t i = 0; i < targets.size(); ++i) *targets[i] = outputs[i].tensor;
  return sums;
}

}  // namespace

void NormalizeRows(Context& ctx, const RowNorm& norm, double epsilon, const Tensor& offsets,
                   const Tensor& y) {
  if (ctx.fast_host) return fast_host::NormalizeRows(norm, epsilon, offsets, y);
  if (ctx.on_host()) return host::NormalizeRows(norm, epsilon, offsets, y);
  const Shape& shape = y.shape();
  const Index centres = norm.centres ? 1 : 0;
  if (const std::optional<HeldRows> held =
          HeldRows::For(ctx, kNormalizeHeldRows, Specialization(y.type()), shape,
                        VectorWidth(shape[1], {y, norm.x, norm.factors, offsets}))) {
    return ctx.Launch(kNormalizeHeldRows, held->specialization,
                      Grid::Groups(held->groups, held->items), shape[0], shape[1], centres, norm.x,
                      norm.factors, epsilon, offsets, norm.statistics, y);
  }
  ctx.Launch(kNormalizeRows, ForRowsOf(y, {y, norm.x, norm.factors, offsets}),
             Grid::Groups(shape[0], kRowNormItems), shape[1], centres, norm.x, norm.factors,
             epsilon, offsets, norm.statistics, y);
}

RowNormSums NormalizeRowsGradient(Context& ctx, const RowNorm& norm,
                                  const RowNormGradients& gradients) {
  if (std::optional<RowNormSums> sums = GradientOfHeldRows(ctx, norm, gradients)) return *sums;
  const Tensor& dy = gradients.dy;
  const Tensor& dx = gradients.dx;
  const Tensor factor_terms = gradients.sums_for_factors ? ctx.AllocateLike(dx) : Tensor();
  if (ctx.on_host()) {
    host::NormalizeRowsGradient(norm, dy, dx, factor_terms);
  } else {
    ctx.Launch(kNormalizeRowsGradient, ForRowsOf(dx, {dx, norm.x, norm.factors, dy, factor_terms}),
               Grid::Groups(dx.shape()[0], kRowNormItems), dx.shape()[1], norm.centres ? 1 : 0,
               norm.x, norm.factors, norm.statistics, dy, dx, factor_terms);
  }
  return FinishRowGradient(ctx, gradients, factor_terms);
}

}  // namespace caffe::ops
