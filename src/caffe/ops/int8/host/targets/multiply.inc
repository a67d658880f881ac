// From bytes to elements, and their products with a panel.

using Element = std::conditional_t<kElements == 2, std::uint16_t, std::uint8_t>;
using Elements = Element __attribute__((vector_size(sizeof(Words))));

Elements BiasOfElements(int zero_point) {
  return static_cast<Element>(kElements == 2 ? zero_point : kByteBias) + Elements{};
}

void Prepare(const std::uint8_t* from, Index count, int zero_point, std::byte* to) {
  constexpr Index kStep = kLanes * kElements;
  const Elements bias = BiasOfElements(zero_point);
  Index i = 0;
  for (; i + kStep <= count; i += kStep, to += sizeof(Words)) {
    const Words words =
        kElements == 2 ? LoadSignedPairs(from + i) & 0x00ff00ff : Load<Words>(from + i);
    Store(to, (Elements)words - bias);
  }
  for (; i < count; ++i, to += sizeof(Element)) Store(to, static_cast<Element>(from[i] - bias[0]));
}

void Spread(const ChannelRow& row, std::byte* to) {
  constexpr int kElementBits = 32 / kElements;
  const auto [first, channels, pixels, pitch, pad, width, zero_point] = row;
  const Elements bias = BiasOfElements(zero_point);
  const Words padding = zero_point + Words{};
  Bits words[2] = {};
  // Each pixel comes in at the top of the words, and is at the bottom kElements - 1 pixels later.
  Index complete = 1 - kElements;
  const auto take = [&](Words low, Words high) {
    words[0] = words[0] >> kElementBits | ((Bits)low << (32 - kElementBits));
    words[1] = words[1] >> kElementBits | ((Bits)high << (32 - kElementBits));
    std::byte* const place = to + (complete > 0 ? complete : 0) * kRowBytes;
    Store(place, (Elements)words[0] - bias);
    Store(place + sizeof(Words), (Elements)words[1] - bias);
    ++complete;
  };
  for (Index x = 0; x < pad; ++x) take(padding, padding);
  std::uint8_t copy[kPanel];
  const auto take_bytes = [&](const std::uint8_t* bytes) {
    take(LoadBytes(bytes), LoadBytes(bytes + kLanes));
  };
  if (channels == kPanel) {
    for (Index x = 0; x < pixels; ++x) {
      __builtin_prefetch(first + (x + pixels) * pitch);  // The next row's.
      take_bytes(first + x * pitch);
    }
  } else {
    for (Index x = 0; x < pixels; ++x) take_bytes(WholePanel(first + x * pitch, channels, copy));
  }
  while (complete < width) take(padding, padding);
}

/// Stops the compiler from putting off additions, for which it would run out of registers.
[[gnu::always_inline]] inline void KeepInRegisters([[maybe_unused]] Words& a,
                                                   [[maybe_unused]] Words& b) {
#ifdef __x86_64__
  asm volatile("" : "+v"(a), "+v"(b));
#endif
}

enum class Operands { kWide, kNarrow, kByChannel };

template <Operands kOperands, int kRows>
[[gnu::always_inline]] inline void AddWord(const std::byte* image, const Index (&starts)[kRows],
                                           const std::byte* weights, Words (&sums)[kRows][2]) {
  constexpr bool kIsNarrow = kOperands == Operands::kNarrow;
  const Words low = kIsNarrow ? LoadSignedPairs(weights) : Load<Words>(weights);
  const Words high = kIsNarrow ? LoadSignedPairs(weights + sizeof(Words) / 2)
                               : Load<Words>(weights + sizeof(Words));
  CAFFE_UNROLLED
  for (int i = 0; i < kRows; ++i) {
    const std::byte* const x = image + starts[i];
    if constexpr (kOperands == Operands::kByChannel) {
      sums[i][0] = Dot(sums[i][0], Load<Words>(x), low);
      sums[i][1] = Dot(sums[i][1], Load<Words>(x + sizeof(Words)), high);
    } else {
      const Words word = Load<std::int32_t>(x) + Words{};
      sums[i][0] = Dot(sums[i][0], word, low);
      sums[i][1] = Dot(sums[i][1], word, high);
      KeepInRegisters(sums[i][0], sums[i][1]);
    }
  }
}

/// Addresses to fetch, which advance with each two words of a tile.
struct LookAhead {
  const std::byte* next;
  Index step;
};

/// The kRows windows from `first` on.
template <Operands kOperands, int kRows>
[[gnu::always_inline]] inline void MultiplyTile(const Block& block, Index first, LookAhead& ahead) {
  constexpr Index kStep = kOperands == Operands::kNarrow ? kRowBytes / 2 : kRowBytes;
  Words sums[kRows][2];
  Index starts[kRows];
  CAFFE_UNROLLED
  for (int i = 0; i < kRows; ++i) {
    sums[i][0] = Load<Words>(block.panel);
    sums[i][1] = Load<Words>(block.panel + sizeof(Words));
    starts[i] = block.starts[first + i];
  }
  const std::byte* weights = block.panel + kRowBytes;
  for (const Index run : block.runs) {
    const std::byte* image = block.image + run;
    const std::byte* const last = image + block.run_bytes - kWordBytes;
    // Two words a turn, as the loop would otherwise issue more than a core can.
    for (; kOperands != Operands::kByChannel && image < last; image += 2 * kWordBytes) {
      // A tile of one row is the only one, and fetches all by itself.
      CAFFE_UNROLLED
      for (Index at = 0; at < (kRows == 1 ? 2 * kStep : 1); at += 64)
        __builtin_prefetch(ahead.next + at, 0, 2);
      ahead.next += ahead.step;
      AddWord<kOperands>(image, starts, weights, sums);
      AddWord<kOperands>(image + kWordBytes, starts, weights + kStep, sums);
      weights += 2 * kStep;
    }
    if (kOperands == Operands::kByChannel || image == last) {
      AddWord<kOperands>(image, starts, weights, sums);
      weights += kStep;
    }
  }
  std::int32_t* const results = block.sums + first * kPanel;
  CAFFE_UNROLLED
  for (int i = 0; i < kRows; ++i) {
    Store(results + i * kPanel, sums[i][0]);
    Store(results + i * kPanel + kLanes, sums[i][1]);
  }
}

/// For windows [first, last), which are whole tiles of `rows`, at most kRows.
template <Operands kOperands, int kRows>
LookAhead MultiplyTiles(const Block& given, Index first, Index last, Index rows, LookAhead ahead) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return MultiplyTiles<kOperands, kRows - 1>(given, first, last, rows, ahead);
  }
  const Block block = given;
  for (; first < last; first += kRows) MultiplyTile<kOperands, kRows>(block, first, ahead);
  return ahead;
}

/// The tiles are as even as can be: one of very few rows is slow.
template <Operands kOperands>
void Multiply(const Block& block) {
  const auto windows = static_cast<Index>(block.starts.size());
  const Index tiles = (windows + kTileRows - 1) / kTileRows;
  const Index least = windows / tiles;
  const Index in_longer = windows % tiles * (least + 1);
  // The tiles share the fetching of the next panel, which follows this one.
  constexpr Index kStep = kOperands == Operands::kNarrow ? kRowBytes / 2 : kRowBytes;
  const Index words = std::ssize(block.runs) * block.run_bytes / kWordBytes;
  LookAhead ahead{block.panel + kRowBytes + words * kStep, CeilDiv(2 * kStep, tiles)};
  if (in_longer > 0)
    ahead = MultiplyTiles<kOperands, kTileRows>(block, 0, in_longer, least + 1, ahead);
  MultiplyTiles<kOperands, kTileRows>(block, in_longer, windows, least, ahead);
}
