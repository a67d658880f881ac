// Per-channel statistics and transforms. Each reads its rows once, in order.

template <typename Lanes>
Vector Mapped(const ChannelMap& map, Index c, Lanes lanes, Vector x) {
  return (x - lanes.Get(map.centre + c)) * lanes.Get(map.scale + c) + lanes.Get(map.shift + c);
}

[[gnu::flatten]] void Transform(Index rows, Rows<const float> x, const ChannelMap& given,
                                Rows<const float> residual, Bend bend, Rows<float> y,
                                Rows<std::uint8_t> gate) {
  const ChannelMap map = given;  // A copy, which no store can be thought to change.
  for (Index row = 0; row < rows; ++row) {
    ForEachVector(map.channels, [&](Index c, auto lanes) {
      Vector z = Mapped(map, c, lanes, lanes.Get(x[row] + c));
      if (residual.data != nullptr) z += lanes.Get(residual[row] + c);
      lanes.Put(y[row] + c, Bent(bend, z));
      if (gate.data == nullptr) return;
      const Bytes passes = __builtin_convertvector((z > 0) & (z < bend.ceiling), Bytes);
      std::memcpy(gate[row] + c, &passes, lanes.count);
    });
  }
}

/// Adds the two vectors that `terms(row, c, lanes)` makes to the totals of their channels.
template <typename Terms>
void SumPairs(Index rows, Index channels, float* firsts, float* seconds, const Terms& terms) {
  constexpr Index kRowsAtOnce = 4;
  for (Index first = 0; first < rows; first += kRowsAtOnce) {
    const Index last = std::min(first + kRowsAtOnce, rows);
    ForEachVector(channels, [&](Index c, auto lanes) {
      Vector sums[2] = {};
      for (Index row = first; row < last; ++row) terms(row, c, lanes, sums);
      lanes.Put(firsts + c, lanes.Get(firsts + c) + sums[0]);
      lanes.Put(seconds + c, lanes.Get(seconds + c) + sums[1]);
    });
  }
}

[[gnu::flatten]] void SumMoments(Index rows, Rows<const float> x, Index channels, float* sums,
                                 float* squares) {
  SumPairs(rows, channels, sums, squares, [&](Index row, Index c, auto lanes, Vector(&pair)[2]) {
    const Vector difference = lanes.Get(x[row] + c) - lanes.Get(x[0] + c);
    pair[0] += difference;
    pair[1] += difference * difference;
  });
}

/// Returns g, and sets `centred` to x - mean.
template <typename Lanes>
Vector Gated(const GatedGradient& g, Index row, Index c, Lanes lanes, Vector& centred) {
  const Vector x = g.x.data != nullptr ? lanes.Get(g.x[row] + c) : Vector{};
  const Vector dy = lanes.Get(g.dy[row] + c);
  centred = x - lanes.Get(g.mean + c);
  if (g.bend.is_identity()) return dy;
  if (g.gate.data != nullptr) {
    Bytes passes = {};
    std::memcpy(&passes, g.gate[row] + c, lanes.count);
    return __builtin_convertvector(passes, Integers) != 0 ? dy : dy * g.bend.slope;
  }
  const Vector z = Mapped(g.map, c, lanes, x);
  return dy * (z > 0 ? (z < g.bend.ceiling ? Splat(1) : Vector{}) : Splat(g.bend.slope));
}

[[gnu::flatten]] void SumGradients(Index rows, const GatedGradient& given, float* sums,
                                   float* products) {
  const GatedGradient g = given;
  SumPairs(rows, g.map.channels, sums, products,
           [&](Index row, Index c, auto lanes, Vector(&pair)[2]) {
             Vector centred;
             const Vector gradient = Gated(g, row, c, lanes, centred);
             pair[0] += gradient;
             pair[1] += gradient * centred;
           });
}

[[gnu::flatten]] void StoreGradients(Index rows, const GatedGradient& given,
                                     const GradientOutput& wanted) {
  const GatedGradient g = given;
  const GradientOutput output = wanted;
  for (Index row = 0; row < rows; ++row) {
    ForEachVector(g.map.channels, [&](Index c, auto lanes) {
      Vector centred;
      const Vector gradient = Gated(g, row, c, lanes, centred);
      if (output.dx.data != nullptr) {
        Vector dx = gradient;
        if (output.offset != nullptr) {
          dx -= lanes.Get(output.offset + c) + centred * lanes.Get(output.slope + c);
        }
        dx *= lanes.Get(g.map.scale + c);
        lanes.Put(output.dx[row] + c, output.adds ? lanes.Get(output.dx[row] + c) + dx : dx);
      }
      if (output.dresidual.data != nullptr) lanes.Put(output.dresidual[row] + c, gradient);
    });
  }
}

[[gnu::flatten]] void Leak(Index rows, Rows<const float> x, std::span<const float> slopes,
                           Rows<const float> from, Rows<float> to, float* products) {
  for (Index row = 0; row < rows; ++row) {
    ForEachVector(std::ssize(slopes), [&](Index c, auto lanes) {
      const Vector input = lanes.Get(x[row] + c);
      const Vector value = lanes.Get(from[row] + c);
      if (to.data != nullptr) {
        lanes.Put(to[row] + c, input > 0 ? value : value * lanes.Get(&slopes[c]));
      }
      if (products == nullptr) return;
      lanes.Put(products + c, lanes.Get(products + c) + (input > 0 ? Vector{} : value * input));
    });
  }
}
