#include <array>
#include <cstdint>

#include "caffe/ops/index/take.hpp"

namespace caffe::ops {
namespace {

constexpr std::string_view kTakeFile = "ops/index/take.cl";
constexpr Kernel<Picks, Fault, In, In, Out> kTake{kTakeFile, "take"};
constexpr Kernel<Picks, Fault, Index, In, In, Out> kScatter{kTakeFile, "scatter"};

Fault StrayIndex(const Context& ctx, const Picks& picks) {
  return ctx.DeclareFault(fmt::format("index {{}} is not in [-{0}, {0})", picks.rows));
}

}  // namespace

void Picks::Bind(Arguments& arguments) const {
  const auto narrow = [](Index value) { return static_cast<std::int32_t>(value); };
  const Index pick_step = varies_with_inner ? inner : 1;
  arguments.AddPlain(std::array{narrow(outer), narrow(rows), narrow(picks), narrow(inner),
                                narrow(varies_with_outer ? picks * pick_step : 0),
                                narrow(pick_step), narrow(varies_with_inner ? 1 : 0)});
}

void Take(Context& ctx, const Picks& picks, const Tensor& whole, const Tensor& indices,
          const Tensor& part) {
  if (part.count() == 0) return;
  const Fault stray = StrayIndex(ctx, picks);
  if (ctx.on_host()) return host::Take(picks, stray, whole, indices, part);
  ctx.Launch(kTake, Specialization(part.type()), Grid::Items(part.count()), picks, stray, whole,
             indices, part);
}

void Scatter(Context& ctx, const Picks& picks, Merge merge, const Tensor& part,
             const Tensor& indices, const Tensor& whole) {
  if (part.count() == 0) return;
  const Fault stray = StrayIndex(ctx, picks);
  if (ctx.on_host()) return host::Scatter(picks, stray, merge, part, indices, whole);
  ctx.Launch(kScatter, Specialization(part.type()), Grid::Items(picks.outer * picks.inner), picks,
             stray, static_cast<Index>(merge), part, indices, whole);
}

}  // namespace caffe::ops
