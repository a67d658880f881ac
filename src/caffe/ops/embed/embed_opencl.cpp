#include <fmt/format.h>

#include "caffe/ops/embed/embed.hpp"
#include "caffe/ops/embed/word_order.hpp"

namespace caffe::ops {
namespace {

/// Those of RUN_PARAMETERS, and then `Rest`.
template <typename... Rest>
using WordRunKernel = Kernel<Index, Divisor, Index, Index, In, Out, Out, Rest...>;

constexpr std::string_view kEmbedFile = "ops/embed/embed.cl";
constexpr Kernel<Index, Divisor, Labels, Fault, In, In, Out> kEmbed{kEmbedFile, "embed"};
constexpr WordRunKernel<In> kSumWordPieces{kEmbedFile, "sum_word_pieces"};
constexpr WordRunKernel<> kJoinWordPieces{kEmbedFile, "join_word_pieces"};

/// The most rows of dy that one item adds up.
constexpr Index kWordStretch = 64;

Specialization EmbedSpecialization(DataType type, Index width) {
  return Specialization(type).Define("WIDTH", width).Define("STRETCH", kWordStretch);
}

}  // namespace

void Embed(Context& ctx, const Labels& words, const Tensor& table, const Tensor& bias,
           const Tensor& y) {
  const Fault fault = ctx.DeclareFault(fmt::format(
      "index {{}} is not in [0, {}). Number the words from 0, or raise embed_param.input_dim.",
      words.classes));
  if (ctx.on_host()) return host::Embed(words, fault, table, bias, y);
  const Index columns = table.shape()[1];
  const Index width = VectorWidth(columns, {y, table, bias});
  const Index count = y.count() / width;
  ctx.Launch(kEmbed, EmbedSpecialization(y.type(), width), Grid::Items(count), count,
             columns / width, words, fault, table, bias, y);
}

void EmbedGradient(Context& ctx, const Labels& words, const Tensor& dy, const Tensor& dtable) {
  if (ctx.on_host()) return host::EmbedGradient(words, dy, dtable);
  const Index uses = words.values.count();
  if (uses == 0) return;
  const Index columns = dtable.shape()[1];
  const Index width = VectorWidth(columns, {dy, dtable});
  const Index vectors = columns / width;
  const Index stretches = CeilDiv(uses, kWordStretch);
  const Specialization specialization = EmbedSpecialization(dy.type(), width);

  const Tensor sorted = SortUsesByWord(ctx, words);
  const Tensor pieces = ctx.Allocate({stretches, 2, columns}, dtable.type());
  ctx.Launch(kSumWordPieces, specialization, Grid::Items(uses * vectors), uses * vectors, vectors,
             uses, words.classes, sorted, pieces, dtable, dy);
  const Index joiners = (stretches - 1) * vectors;
  ctx.Launch(kJoinWordPieces, specialization, Grid::Items(joiners), joiners, vectors, uses,
             words.classes, sorted, pieces, dtable);
}

}  // namespace caffe::ops
