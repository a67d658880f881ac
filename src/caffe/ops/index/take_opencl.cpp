#include <cstdint>

#include "caffe/ops/embed/embed.hpp"
#include "caffe/ops/index/take.hpp"

namespace caffe::ops {
namespace {

/// `picks_t` in take.cl.
struct DevicePicks {
  std::int32_t outer, rows, picks, inner, outer_step, pick_step, inner_step;
};

constexpr std::string_view kTakeFile = "ops/index/take.cl";
constexpr Kernel<Picks, Fault, In, In, Out> kTake{kTakeFile, "take"};
constexpr Kernel<Picks, Fault, Index, In, In, Out> kScatter{kTakeFile, "scatter"};
constexpr Kernel<Picks, Fault, In, Out> kNumberPlaces{kTakeFile, "number_places"};

Fault StrayIndex(const Context& ctx, const Picks& picks) {
  return ctx.DeclareFault(fmt::format("index {{}} is not in [-{0}, {0})", picks.rows));
}

Specialization SpecializeTake(DataType type, Index width = 1) {
  return Specialization(type).Define("WIDTH", width);
}

/// Adds as an embedding's gradient does, which sorts the picks and so spreads them over the device.
/// Returns false where kScatter has enough items of its own, or too little to do.
bool AddBySorting(Context& ctx, const Picks& picks, const Fault& stray, const Tensor& part,
                  const Tensor& indices, const Tensor& whole) {
  constexpr Index kFewestPicks = 128;
  constexpr Index kMostLines = 256;
  constexpr Index kMostInFloat = Index{1} << 24;
  // These pick whole rows of a table.
  Picks rows = picks;
  if (!picks.varies_with_inner) rows.inner = 1;
  const Index lines = rows.outer * rows.inner;
  const Index classes = lines * rows.rows;
  if (picks.picks < kFewestPicks || lines > kMostLines || classes > kMostInFloat || classes == 0 ||
      whole.type() != indices.type()) {
    return false;
  }
  const Tensor places = ctx.Allocate({lines * rows.picks}, indices.type());
  ctx.Launch(kNumberPlaces, SpecializeTake(places.type()), Grid::Items(places.count()), rows, stray,
             indices, places);
  EmbedGradient(ctx, {places, classes}, part, whole.Reshaped({classes, whole.count() / classes}));
  return true;
}

}  // namespace

void Picks::Bind(Arguments& arguments) const {
  const auto narrow = [](Index value) { return static_cast<std::int32_t>(value); };
  const Index pick_step = varies_with_inner ? inner : 1;
  arguments.AddPlain(DevicePicks{narrow(outer), narrow(rows), narrow(picks), narrow(inner),
                                 narrow(varies_with_outer ? picks * pick_step : 0),
                                 narrow(pick_step), narrow(varies_with_inner ? 1 : 0)});
}

void Take(Context& ctx, const Picks& picks, const Tensor& whole, const Tensor& indices,
          const Tensor& part) {
  if (part.count() == 0) return;
  const Fault stray = StrayIndex(ctx, picks);
  if (ctx.on_host()) return host::Take(picks, stray, whole, indices, part);
  const Index width = picks.varies_with_inner ? 1 : VectorWidth(picks.inner, {part, whole});
  ctx.Launch(kTake, SpecializeTake(part.type(), width), Grid::Items(part.count() / width), picks,
             stray, whole, indices, part);
}

void Scatter(Context& ctx, const Picks& picks, Merge merge, const Tensor& part,
             const Tensor& indices, const Tensor& whole) {
  if (part.count() == 0) return;
  const Fault stray = StrayIndex(ctx, picks);
  if (ctx.on_host()) return host::Scatter(picks, stray, merge, part, indices, whole);
  if (merge == Merge::kAdd && AddBySorting(ctx, picks, stray, part, indices, whole)) return;
  ctx.Launch(kScatter, SpecializeTake(part.type()), Grid::Items(picks.outer * picks.inner), picks,
             stray, static_cast<Index>(merge), part, indices, whole);
}

}  // namespace caffe::ops
