#include <algorithm>

#include "caffe/core/transfer.hpp"
#include "caffe/ops/loss/overlap.hpp"

namespace caffe::ops {
namespace {

constexpr std::string_view kOverlapFile = "ops/loss/overlap.cl";
constexpr Kernel<Classified, Fault, Lines, Index, Out> kSumOverlaps{kOverlapFile, "sum_overlaps"};
constexpr Kernel<Index, In, Real, Out, Tally> kDiceLoss{kOverlapFile, "dice_loss"};
constexpr Kernel<Classified, In, TermWeight, Out> kDiceLossGradient{kOverlapFile,
                                                                    "dice_loss_gradient"};
constexpr Kernel<Classified, Fault, Out> kCountConfusion{kOverlapFile, "count_confusion"};
constexpr Kernel<Index, In, Out> kCountsToReals{kOverlapFile, "counts_to_reals"};
constexpr Kernel<In, Out, Tally> kMeanIou{kOverlapFile, "mean_iou"};

/// How many lines one team sums for one class.
constexpr Index kOverlapChunk = 4096;

}  // namespace

Tensor DiceLoss(Context& ctx, const Classified& p, double smooth, const Mean& loss) {
  const Fault fault = p.labels.OutOfRange(ctx);
  const DataType type = p.scores.type();
  const Index classes = p.lines.length;
  Tensor slopes = ctx.Allocate({classes, 2}, type);
  if (ctx.on_host()) {
    host::DiceLoss(p, fault, smooth, loss, slopes);
    return slopes;
  }
  const Index chunks = CeilDiv(p.lines.count(), kOverlapChunk);
  const Lines searches{.outer = classes * chunks,
                       .length = std::min(kOverlapChunk, p.lines.count())};
  const Teams teams(ctx, searches, type);
  const Tensor sums = ctx.Allocate({classes, chunks, 2}, type);
  ctx.Launch(kSumOverlaps, teams.specialization, teams.grid, p, fault, searches, chunks, sums);
  Tally::Run(ctx, kDiceLoss, classes, loss, chunks, sums, smooth, slopes);
  return slopes;
}

void DiceLossGradient(Context& ctx, const Classified& p, const Tensor& slopes,
                      const TermWeight& weight, const Tensor& dp) {
  if (ctx.on_host()) return host::DiceLossGradient(p, slopes, weight, dp);
  ctx.Launch(kDiceLossGradient, Specialization(dp.type()), Grid::Items(dp.count()), p, slopes,
             weight, dp);
}

void CountConfusion(Context& ctx, const Classified& x, const Tensor& counts) {
  const Fault fault = x.labels.OutOfRange(ctx);
  if (ctx.on_host()) return host::CountConfusion(x, fault, counts);
  const Specialization specialization(counts.type());
  const Tensor whole = ctx.Allocate({counts.count()}, DataType::kInt32);
  Fill(ctx, whole, 0);
  ctx.Launch(kCountConfusion, specialization, Grid::Items(x.lines.count()), x, fault, whole);
  ctx.Launch(kCountsToReals, specialization, Grid::Items(counts.count()), counts.count(), whole,
             counts);
}

void IntersectionOverUnion(Context& ctx, Index classes, const Tensor& counts, const Mean& mean,
                           const Tensor& by_class) {
  if (ctx.on_host()) return host::IntersectionOverUnion(classes, counts, mean, by_class);
  Tally::Run(ctx, kMeanIou, classes, mean, counts, by_class);
}

}  // namespace caffe::ops
