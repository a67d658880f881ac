#include <algorithm>
#include <numeric>
#include <vector>

#include "caffe/ops/copy/join.hpp"
#include "caffe/ops/copy/memory_order.hpp"

namespace caffe::ops {
namespace {

constexpr size_t kPartsPerLaunch = 6;

/// A part as columns [column, column + length) of the whole's matrix.
struct PartColumns {
  Tensor tensor;
  Index column = 0;
  Index length = 0;
};

/// The kernel's six PART parameters. Those that are not used have no columns.
struct PartArguments {
  void Bind(Arguments& arguments) const {
    const PartColumns unused;
    for (size_t i = 0; i < kPartsPerLaunch; ++i) {
      const PartColumns& part = i < parts.size() ? parts[i] : unused;
      Out(part.tensor).Bind(arguments);
      arguments.AddIndex(part.column);
      arguments.AddIndex(part.length);
    }
  }
  std::span<const PartColumns> parts;
};

constexpr Kernel<Index, Index, Divisor, Index, PartArguments, Out> kCopyParts{"ops/copy/join.cl",
                                                                              "copy_parts"};

void LaunchCopyParts(Context& ctx, Towards towards, std::span<const PartColumns> parts,
                     const Tensor& whole, Index pitch) {
  Index width = VectorWidth(pitch, {whole});
  Index columns = 0;
  for (const PartColumns& part : parts) {
    width = std::min(width, VectorWidth(std::gcd(part.column, part.length), {part.tensor}));
    columns += part.length;
  }
  const Index vectors = whole.count() / pitch * columns / width;
  ctx.Launch(kCopyParts, Specialization(whole.type()).Define("WIDTH", width), Grid::Items(vectors),
             vectors, towards == Towards::kWhole ? 1 : 0, columns, pitch, PartArguments{parts},
             whole);
}

}  // namespace

void CopyParts(Context& ctx, Towards towards, int axis, std::span<const Part> parts,
               const Tensor& whole) {
  if (whole.count() == 0) return;
  if (ctx.on_host()) return host::CopyParts(towards, axis, parts, whole);
  const Index pitch = RowLength(whole, axis);
  const Index inner = pitch / whole.shape()[axis];
  std::vector<PartColumns> placed;
  for (const Part& part : parts) {
    if (part.tensor.count() == 0) continue;
    placed.push_back({part.tensor, part.start * inner, RowLength(part.tensor, axis)});
  }
  for (size_t first = 0; first < placed.size(); first += kPartsPerLaunch) {
    const size_t count = std::min(kPartsPerLaunch, placed.size() - first);
    LaunchCopyParts(ctx, towards, std::span(placed).subspan(first, count), whole, pitch);
  }
}

}  // namespace caffe::ops
