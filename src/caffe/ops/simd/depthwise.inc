// Convolution with one filter for each channel, or with groups that fit in a vector.

[[gnu::flatten]] void Depthwise(const TapRun& run, const float* image, const float* weights,
                                const Output& output) {
  const Finisher finisher(output);
  RowTiles(run.pixels).ForEach([&]<int kCount>(Index pixel, Count<kCount>) {
    ForEachVector(run.channels, [&](Index c, auto lanes) {
      Vector sums[kCount] = {};
      const float* const first = image + pixel * run.step + c;
      for (const Tap& tap : run.taps) {
        const Vector weight = lanes.Get(weights + tap.in_weights + c);
        const float* const x = first + tap.in_image;
        CAFFE_UNROLLED
        for (int i = 0; i < kCount; ++i) sums[i] += weight * lanes.Get(x + i * run.step);
      }
      finisher.Finish(pixel, c, lanes, sums);
    });
  });
  FinishGate(output, run.pixels, run.channels);
}

[[gnu::flatten]] void DepthwiseGradient(const TapRun& run, const float* image, Rows<const float> dy,
                                        float* dweights) {
  RowTiles(run.pixels).ForEach([&]<int kCount>(Index pixel, Count<kCount>) {
    ForEachVector(run.channels, [&](Index c, auto lanes) {
      Vector gradients[kCount];
      CAFFE_UNROLLED
      for (int i = 0; i < kCount; ++i) gradients[i] = lanes.Get(dy[pixel + i] + c);
      const float* const first = image + pixel * run.step + c;
      for (const Tap& tap : run.taps) {
        const float* const x = first + tap.in_image;
        Vector sum = gradients[0] * lanes.Get(x);
        CAFFE_UNROLLED
        for (int i = 1; i < kCount; ++i) sum += gradients[i] * lanes.Get(x + i * run.step);
        float* const total = dweights + tap.in_weights + c;
        lanes.Put(total, lanes.Get(total) + sum);
      }
    });
  });
}

template <int kTaps, int kStride, typename Lanes>
void SlideAlong(const float* const* pixels, Index c, const float* weights, Lanes lanes,
                Vector (&sums)[kSlidingTile]) {
  Vector taps[kTaps];
  CAFFE_UNROLLED
  for (Index k = 0; k < kTaps; ++k) taps[k] = Load(weights + k * kLanes);
  CAFFE_UNROLLED
  for (int j = 0; j < (kSlidingTile - 1) * kStride + kTaps; ++j) {
    const Vector x = lanes.Get(pixels[j] + c);
    CAFFE_UNROLLED
    for (int k = 0; k < kTaps; ++k) {
      const int start = j - k;
      if (start >= 0 && start % kStride == 0 && start < kSlidingTile * kStride) {
        AddProduct(sums[start / kStride], taps[k], x);
      }
    }
  }
}

template <size_t... kIndex>
void PermuteAll(Vector (&sums)[kSlidingTile], Integers lanes,
                std::index_sequence<kIndex...> /*all*/) {
  ((sums[kIndex] = Permute(sums[kIndex], lanes)), ...);
}

/// The results from `first` on.
template <int kTaps, int kStride, bool kIsGrouped>
[[gnu::noinline, gnu::flatten]] void SlideTile(const SlidingLine& given, Index first,
                                               const Output& output) {
  const SlidingLine line = given;  // No store can change a copy.
  const auto in_group = static_cast<std::int32_t>(line.group - 1);
  const Integers next_lanes = (LaneNumbers() & ~in_group) | ((LaneNumbers() + 1) & in_group);
  const Index results = line.results - first;
  const Finisher finisher(output);
  const float* turns = line.weights;
  ForEachVector(line.channels, [&](Index c, auto lanes) {
    Vector sums[kSlidingTile] = {};
    for (Index turn = 0; turn < (kIsGrouped ? line.group : 1); ++turn) {
      if (turn > 0) PermuteAll(sums, next_lanes, std::make_index_sequence<kSlidingTile>());
      const float* weights = std::exchange(turns, turns + line.turn_pitch);
      const float* const* pixels = line.pixels[0] + first * kStride;
      for (Index row = 0; row < line.rows; ++row) {
        SlideAlong<kTaps, kStride>(pixels, c, weights, lanes, sums);
        weights += Index{kTaps} * kLanes;
        pixels += line.pixels.pitch;
      }
    }
    if (results >= kSlidingTile) return finisher.Finish(first, c, lanes, sums);
    FinishPart<1>(output.From(first, c), results, lanes.count, sums);
  });
}

template <int kTaps, int kStride>
void SlideLine(const SlidingLine& line, const Output& output) {
  for (Index first = 0; first < line.results; first += kSlidingTile) {
    if constexpr (kTaps == kGroupedTaps) {
      if (line.group > 1) {
        SlideTile<kTaps, kStride, true>(line, first, output);
        continue;
      }
    }
    SlideTile<kTaps, kStride, false>(line, first, output);
  }
  FinishGate(output, line.results, line.channels);
}

template <int kTaps, int kStride>
constexpr SlidingForm kSlidingForm = {kTaps, kStride, SlideLine<kTaps, kStride>};
