// Pooling and resampling over windows of pixels, and normalisation over windows of channels.

[[gnu::flatten]] void WindowMaximum(const Window& window, Rows<const float> image, float* y,
                                    std::int32_t* chosen) {
  ForEachVector(window.channels, [&](Index c, auto lanes) {
    Vector best = Splat(window.pixels.empty() ? 0 : -std::numeric_limits<float>::infinity());
    Integers place =
        Integers{} + static_cast<std::int32_t>(window.pixels.empty() ? -1 : window.pixels[0]);
    for (const Index pixel : window.pixels) {
      const Vector x = lanes.Get(image[pixel] + c);
      const Integers wins = (x > best) | (x != x);  // NOLINT(misc-redundant-expression): NaN.
      best = wins ? x : best;
      if (chosen != nullptr) place = wins ? Integers{} + static_cast<std::int32_t>(pixel) : place;
    }
    lanes.Put(y + c, best);
    if (chosen != nullptr) std::memcpy(chosen + c, &place, lanes.count * sizeof(std::int32_t));
  });
}

[[gnu::flatten]] void WindowAverage(const Window& window, Rows<const float> image, float divisor,
                                    float* y) {
  ForEachVector(window.channels, [&](Index c, auto lanes) {
    Vector sum = {};
    for (const Index pixel : window.pixels) sum += lanes.Get(image[pixel] + c);
    lanes.Put(y + c, sum / divisor);
  });
}

[[gnu::flatten]] void SpreadAverage(const Window& window, const float* dy, float divisor,
                                    Rows<float> image) {
  ForEachVector(window.channels, [&](Index c, auto lanes) {
    const Vector share = lanes.Get(dy + c) / divisor;
    for (const Index pixel : window.pixels) {
      lanes.Put(image[pixel] + c, lanes.Get(image[pixel] + c) + share);
    }
  });
}

[[gnu::flatten]] void ResampleLine(const float* table, Index first, Index last, Index channels,
                                   const float* x, float* y) {
  for (Index pixel = first; pixel < last; ++pixel, y += channels) {
    const float* const taps = table + static_cast<Index>(table[pixel]);
    const float* const end = table + static_cast<Index>(table[pixel + 1]);
    ForEachVector(channels, [&](Index c, auto lanes) {
      Vector sum = {};
      for (const float* tap = taps; tap != end; tap += 2) {
        sum += tap[1] * lanes.Get(x + static_cast<Index>(tap[0]) * channels + c);
      }
      // What a whole vector writes beyond this pixel, later ones overwrite.
      c + kLanes <= (last - pixel) * channels ? Store(y + c, sum) : lanes.Put(y + c, sum);
    });
  }
}

/// One of the scratch's rows, which has `radius` zeros on either side.
float* ScratchRow(const ChannelResponse& response, Index row) {
  return response.scratch + row * (response.channels + 2 * response.radius) + response.radius;
}

template <typename Lanes>
Vector SumOfNeighbours(const float* centre, Index radius, Lanes lanes) {
  Vector sum = {};
  for (Index i = -radius; i <= radius; ++i) sum += lanes.Get(centre + i);
  return sum;
}

/// Calls `use(c, lanes, base, base^-power)` for each vector of a pixel.
template <typename Use>
void ForEachResponse(const ChannelResponse& response, const float* x, const Use& use) {
  float* const squares = ScratchRow(response, 0);
  ForEachVector(response.channels, [&](Index c, auto lanes) {
    lanes.Put(squares + c, lanes.Get(x + c) * lanes.Get(x + c));
  });
  ForEachVector(response.channels, [&](Index c, auto lanes) {
    const Vector base =
        response.bias + response.factor * SumOfNeighbours(squares + c, response.radius, lanes);
    Vector gain = {};
    if (response.power == 0.75F) {  // Nearly every net's.
      const Vector root = Sqrt(base);
      gain = 1 / (root * Sqrt(root));
    } else {
      for (int i = 0; i < lanes.count; ++i) gain[i] = std::pow(base[i], -response.power);
    }
    use(c, lanes, base, gain);
  });
}

[[gnu::flatten]] void Respond(const ChannelResponse& response, const float* x, float* y) {
  ForEachResponse(response, x, [&](Index c, auto lanes, Vector /*base*/, Vector gain) {
    lanes.Put(y + c, lanes.Get(x + c) * gain);
  });
}

[[gnu::flatten]] void RespondGradient(const ChannelResponse& response, const float* x,
                                      const float* dy, float* dx) {
  float* const dsquares = ScratchRow(response, 1);
  ForEachResponse(response, x, [&](Index c, auto lanes, Vector base, Vector gain) {
    const Vector direct = lanes.Get(dy + c) * gain;
    lanes.Put(dx + c, direct);
    lanes.Put(dsquares + c, direct * lanes.Get(x + c) * (-response.power * response.factor) / base);
  });
  ForEachVector(response.channels, [&](Index c, auto lanes) {
    const Vector sum = SumOfNeighbours(dsquares + c, response.radius, lanes);
    lanes.Put(dx + c, lanes.Get(dx + c) + 2 * lanes.Get(x + c) * sum);
  });
}
