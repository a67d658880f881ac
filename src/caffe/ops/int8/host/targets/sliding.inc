// Depthwise convolution straight from the bytes, with each pixel loaded once for a row of taps. The
// including file has kernels.inc, and these:
//
//   LoadToInterleave   a panel of bytes as numbers of 16 bits, in the order that Interleave wants
//   Interleave         makes two vectors of words, each of a channel's numbers from two such
//   DotPairs           Dot, for words of two numbers

/// Goes along a line of results, a column of the image at a time.
template <int kTaps, int kStride>
class LineOfSums {
 public:
  /// The results that have some of their terms.
  static constexpr int kOpen = CeilDiv(kTaps, kStride);

  LineOfSums(const Lines& lines, const std::uint8_t* const* rows)
      : panel_(lines.panel),
        padding_(static_cast<std::uint16_t>(lines.zero_point) + Pairs{}),
        pitch_(lines.pitch),
        row_bytes_(lines.inputs * lines.pitch),
        at_(-lines.pad * lines.pitch) {
    CAFFE_UNROLLED
    for (int i = 0; i < kTaps; ++i) rows_[i] = rows[i] + lines.channel;
  }

  /// Whether the columns of the next stride are all the image's.
  bool is_within_image() const { return at_ >= 0 && at_ + (kStride - 1) * pitch_ < row_bytes_; }

  /// Takes the column at which a result starts, and at which the oldest ends.
  template <bool kMayBePadding>
  void StartResult() {
    CAFFE_UNROLLED
    for (int i = kOpen - 1; i > 0; --i) {
      sums_[i][0] = sums_[i - 1][0];
      sums_[i][1] = sums_[i - 1][1];
    }
    sums_[0][0] = Load<Words>(panel_);
    sums_[0][1] = Load<Words>(panel_ + sizeof(Words));
    TakeColumn<0, kMayBePadding>();
  }

  /// Takes the columns up to the next such.
  template <bool kMayBePadding>
  void FinishStride() {
    if constexpr (kStride == 2) TakeColumn<1, kMayBePadding>();
  }

  void StoreOldest(std::int32_t* to) const {
    Store(to, sums_[kOpen - 1][0]);
    Store(to + kLanes, sums_[kOpen - 1][1]);
  }

 private:
  /// The column meets the taps that are kPhase modulo the stride.
  template <int kPhase, bool kMayBePadding>
  void TakeColumn() {
    Pairs pixels[kTaps];
    if (!kMayBePadding || (at_ >= 0 && at_ < row_bytes_)) {
      CAFFE_UNROLLED
      for (int i = 0; i < kTaps; ++i) pixels[i] = (Pairs)LoadToInterleave(rows_[i] + at_);
    } else {
      CAFFE_UNROLLED
      for (int i = 0; i < kTaps; ++i) pixels[i] = padding_;
    }
    at_ += pitch_;
    Words words[2];
    CAFFE_UNROLLED
    for (Index pair = 0; pair < kTaps / 2; ++pair) {
      Interleave((Words)pixels[2 * pair], (Words)pixels[2 * pair + 1], words);
      CAFFE_UNROLLED
      for (Index tap = kPhase; tap < kTaps; tap += kStride) Add(words, tap, pair * kTaps + tap);
    }
    if constexpr (kPhase == 0) {
      Interleave((Words)last_pixel_, (Words)pixels[kTaps - 1], words);
      CAFFE_UNROLLED
      for (Index tap = 0; tap < kTaps; tap += 2)
        Add(words, tap, Index{kTaps / 2} * kTaps + tap / 2);
    }
    last_pixel_ = pixels[kTaps - 1];
  }

  void Add(const Words (&words)[2], Index tap, Index word) {
    const std::byte* const weights = panel_ + (word + 1) * kRowBytes;
    Words(&sums)[2] = sums_[tap / kStride];
    sums[0] = DotPairs(sums[0], words[0], Load<Words>(weights));
    sums[1] = DotPairs(sums[1], words[1], Load<Words>(weights + sizeof(Words)));
  }

  const std::byte* const panel_;
  const Pairs padding_;
  const Index pitch_;
  const Index row_bytes_;
  const std::uint8_t* rows_[kTaps] = {};
  /// The next column's place in each row.
  Index at_;
  Pairs last_pixel_ = {};
  /// The newest first.
  Words sums_[kOpen][2] = {};
};

template <int kTaps, int kStride>
[[gnu::flatten]] void SlideAlongLines(const Lines& given) {
  const Lines lines = given;  // No store can change a copy.
  std::int32_t* to = lines.sums;
  for (size_t first = 0; first < lines.rows.size(); first += kTaps) {
    LineOfSums<kTaps, kStride> line(lines, &lines.rows[first]);
    CAFFE_UNROLLED
    for (int i = 1; i < line.kOpen; ++i) {
      line.template StartResult<true>();
      line.template FinishStride<true>();
    }
    for (const std::int32_t* const last = to + lines.outputs * kPanel; to != last; to += kPanel) {
      for (; to + kPanel != last && line.is_within_image(); to += kPanel) {
        line.template StartResult<false>();
        line.StoreOldest(to);
        line.template FinishStride<false>();
      }
      line.template StartResult<true>();
      line.StoreOldest(to);
      line.template FinishStride<true>();
    }
  }
}

void Slide(const Lines& lines) {
  if (lines.taps == 3) {
    lines.stride == 1 ? SlideAlongLines<3, 1>(lines) : SlideAlongLines<3, 2>(lines);
  } else {
    lines.stride == 1 ? SlideAlongLines<5, 1>(lines) : SlideAlongLines<5, 2>(lines);
  }
}

constexpr Kernels kSlidingKernels = [] {
  Kernels kernels = kKernels;
  kernels.slide = Slide;
  return kernels;
}();
