#include "caffe/ops/embed/word_order.hpp"

#include <utility>

namespace caffe::ops {
namespace {

constexpr std::string_view kWordOrderFile = "ops/embed/word_order.cl";
constexpr Kernel<Index, Index, Labels, In, Out> kCountDigits{kWordOrderFile, "count_digits"};
constexpr Kernel<Index, Out> kAccumulateDigits{kWordOrderFile, "accumulate_digits"};
constexpr Kernel<Index, Index, Labels, In, In, Out> kScatterUses{kWordOrderFile, "scatter_uses"};

// As in word_order.cl.
constexpr Index kDigitBits = 8;
constexpr Index kDigitValues = Index{1} << kDigitBits;
constexpr Index kUsesOfTile = 256;

}  // namespace

Tensor SortUsesByWord(const Context& ctx, const Labels& words) {
  const Index uses = words.values.count();
  const Index tiles = CeilDiv(uses, kUsesOfTile);
  const Index group = ctx.device_info().max_group_size >= 256 ? 256 : 64;
  const Specialization specialization = Specialization(words.values.type()).Define("GROUP", group);
  const Tensor counts = ctx.Allocate({tiles + 1, kDigitValues}, DataType::kInt32);
  Tensor sorted;
  for (Index shift = 0; words.classes >> shift > 0; shift += kDigitBits) {
    const Tensor so_far = std::exchange(sorted, ctx.Allocate({uses, 2}, DataType::kInt32));
    ctx.Launch(kCountDigits, specialization, Grid::Groups(tiles, group), uses, shift, words, so_far,
               counts);
    ctx.Launch(kAccumulateDigits, specialization, Grid::Groups(1, group), tiles, counts);
    ctx.Launch(kScatterUses, specialization, Grid::Groups(tiles, group), uses, shift, words, so_far,
               counts, sorted);
  }
  return sorted;
}

}  // namespace caffe::ops
