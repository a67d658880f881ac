#include "caffe/core/transfer.hpp"

#include <algorithm>
#include <cstring>

#include "caffe/base/error.hpp"
#include "caffe/core/arrangement.hpp"
#include "caffe/core/parallel.hpp"
#include "caffe/core/transpose.hpp"

namespace caffe {
namespace {

constexpr Kernel<Index, In, Out> kCopyElements{"core/transfer.cl", "copy_elements"};
constexpr Kernel<Index, Index, Divisor, Divisor, In, Out> kTransposeTiles{"core/transfer.cl",
                                                                          "transpose_tiles"};
constexpr Kernel<Index, Divisor, Index, Index, Index, Index, Index, In, Out> kTransposeNarrow{
    "core/transfer.cl", "transpose_narrow"};
constexpr Kernel<Index, Real, Out> kFillElements{"core/fill.cl", "fill_elements"};
constexpr Kernel<Index, Index, Out> kClearBytes{"core/fill.cl", "clear_bytes"};

constexpr Index kHostCopyBlock = 4096;
constexpr Index kTransposeTile = 32;
constexpr Index kNarrowestTiledSide = 12;
constexpr Index kLinesOfAnItem = 4;  // LINES in transfer.cl.

bool IsInteger(DataType type) { return type == DataType::kInt32 || type == DataType::kUint8; }

Index ByteOffset(const Tensor& tensor) { return tensor.offset() * SizeOf(tensor.type()); }

std::span<std::byte> HostBytes(const Tensor& tensor) {
  return {static_cast<std::byte*>(tensor.memory()->handle()) + ByteOffset(tensor),
          static_cast<size_t>(tensor.bytes())};
}

/// A context on the device that holds `tensor`, which need not be where `ctx` runs.
Context ContextAt(const Context& ctx, const Tensor& tensor) {
  Context there(tensor.device(), ctx.real_type());
  there.scope = ctx.scope;
  return there;
}

void Transpose(const Context& ctx, const Specialization& types, Index rows, Index columns,
               const Tensor& from, const Tensor& to) {
  if (rows < kNarrowestTiledSide) {
    const Index lines = from.count() / rows;
    ctx.Launch(kTransposeNarrow, types, Grid::Items(CeilDiv(lines, kLinesOfAnItem)), lines, columns,
               rows, columns, 1, 1, rows, from, to);
  } else if (columns < kNarrowestTiledSide) {
    const Index lines = from.count() / columns;
    ctx.Launch(kTransposeNarrow, types, Grid::Items(CeilDiv(lines, kLinesOfAnItem)), lines, rows,
               columns, 1, columns, rows, 1, from, to);
  } else {
    const Index row_tiles = CeilDiv(rows, kTransposeTile);
    const Index column_tiles = CeilDiv(columns, kTransposeTile);
    const Index tiles = from.count() / (rows * columns) * row_tiles * column_tiles;
    const Index group = std::min<Index>(128, ctx.device_info().max_group_size);
    ctx.Launch(kTransposeTiles, types, Grid::Groups(tiles, group), rows, columns, row_tiles,
               column_tiles, from, to);
  }
}

void ConvertOnDevice(const Context& ctx, const Tensor& from, const Tensor& to) {
  const DataType real = RealTypeOf(from.type());
  if (IsInteger(from.type()) || IsInteger(to.type()) || real != RealTypeOf(to.type())) {
    throw ConfigError("cannot convert {} to {} on a device", NameOf(from.type()),
                      NameOf(to.type()));
  }
  const Arrangement source(from);
  const Arrangement target(to);
  const bool two_narrow_types =
      from.type() != to.type() && from.type() != real && to.type() != real;
  if (two_narrow_types || (source != target && !source.is_row_major() && !target.is_row_major())) {
    const Tensor plain = ctx.Allocate(from.shape(), real);
    ConvertOnDevice(ctx, from, plain);
    ConvertOnDevice(ctx, plain, to);
    return;
  }
  const DataType stored = from.type() == real ? to.type() : from.type();
  Specialization types(stored);
  types.Define("FROM_REAL", from.type() != stored ? 1 : 0);
  types.Define("TO_REAL", to.type() != stored ? 1 : 0);
  if (source == target) {
    const Index width = VectorWidth(from.count(), {stored == to.type() ? to : from, from, to});
    const Index vectors = from.count() / width;
    ctx.Launch(kCopyElements, types.Define("WIDTH", width), Grid::Items(vectors), vectors, from,
               to);
  } else if (source.is_row_major()) {
    Transpose(ctx, types.Define("WIDTH", 1), target.channels, target.pixels, from, to);
  } else {
    Transpose(ctx, types.Define("WIDTH", 1), source.pixels, source.channels, from, to);
  }
}

void Upload(const Context& ctx, const Tensor& from, const Tensor& to) {
  if (from.type() == to.type() && Arrangement(to).is_row_major()) {
    to.device()->Write(*to.memory(), ByteOffset(to), HostBytes(from));
    return;
  }
  const Tensor plain = ctx.Allocate(from.shape(), from.type());
  Upload(ctx, from, plain);
  ConvertOnDevice(ctx, plain, to);
}

void Download(const Context& ctx, const Tensor& from, const Tensor& to) {
  if (from.type() == to.type() && Arrangement(from).is_row_major()) {
    from.device()->Read(*from.memory(), ByteOffset(from), HostBytes(to));
    return;
  }
  const Tensor plain = ctx.Allocate(to.shape(), to.type());
  ConvertOnDevice(ctx, from, plain);
  Download(ctx, plain, to);
}

/// Transposes each image of `rows` by `columns` floats.
void TransposeOnHost(Index rows, Index columns, const Tensor& from, const Tensor& to) {
  const float* const source = from.host<const float>().data();
  float* const target = to.host<float>().data();
  // Threads take stripes of the longer side.
  const Index length = std::max(rows, columns);
  ForEachRange(from.count() / (rows * columns) * length, std::min(rows, columns),
               [&](IndexRange range) {
                 for (Index line = range.first, size = 0; line < range.last; line += size) {
                   const Index image = line / length * rows * columns;
                   const Index first = line % length;
                   size = std::min(length - first, range.last - line);
                   if (rows > columns) {
                     TransposeMatrix(size, columns, source + image + first * columns, columns,
                                     target + image + first, rows);
                   } else {
                     TransposeMatrix(rows, size, source + image + first, columns,
                                     target + image + first * rows, rows);
                   }
                 }
               });
}

void CopyOnHost(const Tensor& from, const Tensor& to) {
  const Arrangement source(from);
  const Arrangement target(to);
  if (source != target && source.is_row_major()) {
    return TransposeOnHost(target.channels, target.pixels, from, to);
  }
  if (source != target) return TransposeOnHost(source.pixels, source.channels, from, to);
  if (from.type() == to.type()) {
    const std::byte* const bytes = HostBytes(from).data();
    return ForEachRange(
        CeilDiv(from.bytes(), kHostCopyBlock), kHostCopyBlock / 16, [&](IndexRange blocks) {
          const Index first = blocks.first * kHostCopyBlock;
          std::memmove(&HostBytes(to)[first], bytes + first,
                       std::min(blocks.last * kHostCopyBlock, from.bytes()) - first);
        });
  }
  WithRealType(from.type(), [&]<typename From>(From) {
    WithRealType(to.type(), [&]<typename To>(To) {
      std::ranges::copy(from.host<From>(), to.host<To>().begin());
    });
  });
}

bool IsPermutedOnHost(const Tensor& tensor) {
  return tensor.device() == nullptr && !Arrangement(tensor).is_row_major();
}

/// Whether no single step leads from one to the other. The host only transposes floats to floats.
bool GoesThroughPlainHost(const Tensor& from, const Tensor& to) {
  if (from.device() != nullptr && to.device() != nullptr) return from.device() != to.device();
  if (IsPermutedOnHost(from) && IsPermutedOnHost(to)) return Arrangement(from) != Arrangement(to);
  return (IsPermutedOnHost(from) || IsPermutedOnHost(to)) &&
         (from.device() != to.device() || from.type() != to.type());
}

}  // namespace

void Transfer(const Context& ctx, const Tensor& from, const Tensor& to) {
  if (from.count() != to.count()) {
    throw ConfigError("cannot copy values of shape {} to {}", from.shape(), to.shape());
  }
  from.RequireDense();
  to.RequireDense();
  if (from.count() == 0) return;
  if (GoesThroughPlainHost(from, to)) {
    const DataType type = IsPermutedOnHost(to) ? to.type() : RealTypeOf(from.type());
    const Tensor plain = Context::Host(ctx.real_type()).Allocate(from.shape(), type);
    Transfer(ctx, from, plain);
    Transfer(ctx, plain, to);
  } else if (from.device() == nullptr && to.device() == nullptr) {
    CopyOnHost(from, to);
  } else if (from.device() == nullptr) {
    Upload(ContextAt(ctx, to), from, to);
  } else if (to.device() == nullptr) {
    Download(ContextAt(ctx, from), from, to);
  } else {
    ConvertOnDevice(ContextAt(ctx, to), from, to);
  }
}

Tensor InFormat(const Context& ctx, const Tensor& tensor, Format format) {
  if (ctx.on_plain_host()) format.layout = Layout::kRowMajor;
  if (tensor.device() == ctx.device() && tensor.type() == format.type &&
      Arrangement(tensor) == Arrangement(tensor.shape(), format.layout)) {
    return tensor.Reshaped(tensor.shape(), format.layout);
  }
  Tensor copy = ctx.Allocate(tensor.shape(), format);
  Transfer(ctx, tensor, copy);
  return copy;
}

void Fill(const Context& ctx, const Tensor& tensor, double value) {
  if (tensor.count() == 0) return;
  const bool is_integer = IsInteger(tensor.type());
  if (tensor.device() == nullptr && is_integer) {
    std::ranges::fill(HostBytes(tensor), std::byte{0});
  } else if (tensor.device() == nullptr) {
    WithRealType(tensor.type(), [&]<typename T>(T) {
      std::ranges::fill(tensor.host<T>(), static_cast<T>(value));
    });
  } else if (is_integer) {
    ContextAt(ctx, tensor)
        .Launch(kClearBytes, Specialization(DataType::kFloat), Grid::Items(tensor.count()),
                tensor.count(), SizeOf(tensor.type()), tensor);
  } else {
    const Index width = VectorWidth(tensor.count(), {tensor});
    const Index vectors = tensor.count() / width;
    ContextAt(ctx, tensor)
        .Launch(kFillElements, Specialization(tensor.type()).Define("WIDTH", width),
                Grid::Items(vectors), vectors, value, tensor);
  }
}

}  // namespace caffe
