#include <fmt/format.h>

#include "caffe/ops/embed/embed.hpp"

namespace caffe::ops {
namespace {

constexpr std::string_view kEmbedFile = "ops/embed/embed.cl";
constexpr Kernel<Index, Divisor, Labels, Fault, In, In, Out> kEmbed{kEmbedFile, "embed"};
constexpr Kernel<Index, Labels, Out> kLinkWords{kEmbedFile, "link_words"};
constexpr Kernel<Index, Divisor, In, In, Out> kEmbedGradient{kEmbedFile, "embed_gradient"};

}  // namespace

void Embed(Context& ctx, const Labels& words, const Tensor& table, const Tensor& bias,
           const Tensor& y) {
  const Fault fault = ctx.DeclareFault(fmt::format(
      "index {{}} is not in [0, {}). Number the words from 0, or raise embed_param.input_dim.",
      words.classes));
  if (ctx.on_host()) return host::Embed(words, fault, table, bias, y);
  ctx.Launch(kEmbed, Specialization(y.type()), Grid::Items(y.count()), y.count(), table.shape()[1],
             words, fault, table, bias, y);
}

void EmbedGradient(Context& ctx, const Labels& words, const Tensor& dy, const Tensor& dtable) {
  if (ctx.on_host()) return host::EmbedGradient(words, dy, dtable);
  const Specialization specialization(dy.type());
  const Index uses = words.values.count();
  const Tensor links = ctx.Allocate({uses, 2}, DataType::kInt32);
  ctx.Launch(kLinkWords, specialization, Grid::Items(uses), uses, words, links);
  ctx.Launch(kEmbedGradient, specialization, Grid::Items(dy.count()), dy.count(), dtable.shape()[1],
             links, dy, dtable);
}

}  // namespace caffe::ops
