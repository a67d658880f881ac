#include "caffe/core/replayer.hpp"

#include <utility>

#include "caffe/core/recording.hpp"

namespace caffe {
namespace {

void PassOn(const std::vector<WorkNote>& notes, const Context& ctx) {
  if (ctx.notes != nullptr) ctx.notes->insert(ctx.notes->end(), notes.begin(), notes.end());
}

}  // namespace

Replayer::Replayer(std::set<const void*> weights, size_t variants, Tape::PlaceOfStep place_of)
    : weights_(std::move(weights)), variants_(variants), place_of_(std::move(place_of)) {}

Replayer::~Replayer() = default;

void Replayer::DropTapes() { segments_.clear(); }

// Once may have been for something that a step prepares on its first run.
bool Replayer::NeedsHost(int step) const {
  const auto found = interruptions_.find(step);
  return found != interruptions_.end() && found->second > 1;
}

bool Replayer::Run(Context& ctx, int first, int last, const RunStep& run_step) {
  bool was_replayed = true;
  while (first < last) {
    if (NeedsHost(first)) {
      run_step(ctx, first++);
    } else if (const int next = TryReplay(ctx, first, last); next > first) {
      first = next;
    } else {
      was_replayed = false;
      try {
        first = Record(ctx, first, last, run_step);
      } catch (const Recording::WrongAssumption&) {
        continue;  // The device now knows of the failure.
      }
    }
  }
  return was_replayed;
}

int Replayer::TryReplay(Context& ctx, int first, int last) {
  for (const Segment& segment : segments_[first]) {
    if (segment.last > last || !segment.tape->TryReplay()) continue;
    PassOn(segment.notes, ctx);
    return segment.last;
  }
  return first;
}

int Replayer::Record(Context& ctx, int first, int last, const RunStep& run_step) {
  std::vector<Segment>& variants = segments_[first];
  if (variants.size() == variants_) variants.pop_back();

  Segment segment{first};
  Context noting = ctx;
  noting.notes = &segment.notes;
  Recording recording(*ctx.device(), place_of_);
  while (segment.last < last && !NeedsHost(segment.last) && !recording.was_interrupted()) {
    recording.set_step(segment.last);
    run_step(noting, segment.last++);
  }
  if (recording.was_interrupted()) ++interruptions_[segment.last - 1];
  segment.tape = recording.Finish(weights_);
  PassOn(segment.notes, ctx);

  const int next = segment.last;
  segments_.erase(segments_.upper_bound(first), segments_.lower_bound(next));
  if (segment.tape != nullptr) variants.insert(variants.begin(), std::move(segment));
  return next;
}

}  // namespace caffe
