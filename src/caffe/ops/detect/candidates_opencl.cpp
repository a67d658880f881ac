#include <algorithm>
#include <cstring>

#include "caffe/core/transfer.hpp"
#include "caffe/ops/detect/candidates.hpp"

namespace caffe::ops {
namespace {

constexpr std::string_view kCandidatesFile = "ops/detect/candidates.cl";
constexpr Kernel<Index, Divisor, Divisor, Index, Index, Index, Real, Index, Real, Real, Index, Real,
                 In, In, In, Out, Index>
    kPriorCandidates{kCandidatesFile, "prior_candidates"};
constexpr Kernel<Index, Divisor, Divisor, Divisor, Real, Real, Index, Index, In, In, In, In, Out,
                 Index>
    kAnchorCandidates{kCandidatesFile, "anchor_candidates"};

/// Launches `kernel` on `count` scores and reads its list, count and entries in one wait. If the
/// list had too little room, does it all again.
template <typename T, typename... Parameters, typename... Values>
Detections ListCandidates(const Context& ctx, const Kernel<Parameters...>& kernel, Index count,
                          Index room, const Values&... values) {
  constexpr Index kEntryWords = sizeof(Candidate<T>) / sizeof(std::int32_t);
  const Tensor list = ctx.Allocate({(1 + room) * kEntryWords}, DataType::kInt32);
  Fill(ctx, list.Slice(0, 1), 0);
  ctx.Launch(kernel, Specialization(DataTypeOf<T>()), Grid::Items(count), count, values..., list,
             room);
  std::vector<Candidate<T>> entries(1 + room);
  ctx.device()->Read(*list.memory(), list.offset() * SizeOf(list.type()),
                     std::as_writable_bytes(std::span(entries)));
  std::int32_t listed = 0;
  std::memcpy(&listed, entries.data(), sizeof(listed));
  if (listed > room) return ListCandidates<T>(ctx, kernel, count, listed, values...);

  Detections found;
  found.reserve(listed);
  for (const auto& [box, score, image, label, origin] : std::span(entries).subspan(1, listed)) {
    found.push_back({{box[0], box[1], box[2], box[3]}, score, image, label, origin});
  }
  return found;
}

}  // namespace

Detections FindCandidates(Context& ctx, const PriorPredictions& predictions, Index expected) {
  if (ctx.on_host()) return host::FindCandidates(predictions);
  const Shape& shape = predictions.scores.shape();
  if (shape.count() == 0) return {};
  // Reading this many costs little more than reading one.
  constexpr Index kSpareRoom = 1024;
  const Index room = std::min(shape.count(), expected + expected / 2 + kSpareRoom);
  return WithRealType(predictions.scores.type(), [&]<typename T>(T) {
    return ListCandidates<T>(
        ctx, kPriorCandidates, shape.count(), room, shape[2], shape[1],
        predictions.offsets.shape()[2] == 1 ? 1 : 0, static_cast<Index>(predictions.code),
        predictions.scales_offsets ? 1 : 0, predictions.border, predictions.clips ? 1 : 0,
        predictions.right, predictions.bottom, predictions.background, predictions.threshold,
        predictions.offsets, predictions.scores, predictions.priors);
  });
}

Detections FindCandidates(Context& ctx, const AnchorPredictions& predictions) {
  if (ctx.on_host()) return host::FindCandidates(predictions);
  const Shape& shape = predictions.scores.shape();
  const Shape& sizes = predictions.image_sizes.shape();
  const Index count = shape.count() / 2;
  if (count == 0) return {};
  return WithRealType(predictions.scores.type(), [&]<typename T>(T) {
    return ListCandidates<T>(ctx, kAnchorCandidates, count, count, shape[3], shape.count(2),
                             predictions.anchors.shape()[0], predictions.stride,
                             predictions.least_size, sizes[0] > 1 ? sizes[1] : 0,
                             sizes[1] > 3 ? 3 : 2, predictions.scores, predictions.offsets,
                             predictions.anchors, predictions.image_sizes);
  });
}

}  // namespace caffe::ops
