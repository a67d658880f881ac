// Windows and OS/2 bitmaps.
#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <utility>

#include "caffe/io/codecs/codec.hpp"
#include "caffe/io/image_container.hpp"

namespace caffe::io {
namespace {

constexpr Index kBmpFileHeaderBytes = 14;
constexpr Index kBmpInfoBytes = 40;

/// Rows are padded to whole words.
Index BmpRowBytes(Index width, Index bits) { return CeilDiv(width * bits, Index{32}) * 4; }

class BmpReader {
 public:
  explicit BmpReader(std::string_view file) : file_(file) {
    const Index info_bytes = Number(kBmpFileHeaderBytes, 4);
    const bool is_old = info_bytes == 12;
    if (std::ssize(file) < kBmpFileHeaderBytes + info_bytes) throw CutImage();
    const Index height = is_old ? Number(20, 2) : static_cast<std::int32_t>(Number(22, 4));
    is_top_first_ = height < 0;
    size_ = StatedSize(std::abs(height), Number(18, is_old ? 2 : 4));
    bits_ = static_cast<int>(Number(is_old ? 24 : 28, 2));
    coding_ = is_old ? Index{kPlain} : Number(30, 4);
    pixels_ = file.substr(std::min<size_t>(Number(10, 4), file.size()));
    CheckCoding();
    if (has_palette()) {
      const Index colours = is_old ? 0 : Number(46, 4);
      ReadPalette(kBmpFileHeaderBytes + info_bytes, is_old ? 3 : 4,
                  colours > 0 ? std::min<Index>(colours, 256) : Index{1} << bits_);
    } else {
      ReadMasks(info_bytes);
    }
  }

  ImageHeader header() const { return {size_, channels_}; }

  Raster Decode(Reading reading) const {
    if (!has_palette()) return ReadColours();
    Raster indices = has_runs() ? ReadRuns() : ReadIndices();
    if (reading == Reading::kLabels) return indices;
    Raster raster(size_, channels_);
    for (Index i = 0; i < Index{size_.height} * size_.width; ++i) {
      std::copy_n(palette_[indices.row(0)[i]].begin(), channels_, raster.row(0) + i * channels_);
    }
    return raster;
  }

 private:
  enum Coding { kPlain, kRunsOf8Bits, kRunsOf4Bits, kMasked };

  Index Number(Index at, Index bytes) const {
    return static_cast<Index>(NumberAt(file_, at, bytes, false));
  }
  bool has_palette() const { return bits_ <= 8; }
  bool has_runs() const { return coding_ == kRunsOf8Bits || coding_ == kRunsOf4Bits; }
  Index RowOf(Index stored) const { return is_top_first_ ? stored : size_.height - 1 - stored; }
  const std::uint8_t* StoredRow(Index y) const {
    return UnsignedBytes(pixels_) + y * BmpRowBytes(size_.width, bits_);
  }

  void CheckCoding() const {
    constexpr std::pair<Index, int> kKinds[] = {
        {kPlain, 1},  {kPlain, 4},   {kPlain, 8},   {kPlain, 16},      {kPlain, 24},
        {kPlain, 32}, {kMasked, 16}, {kMasked, 32}, {kRunsOf8Bits, 8}, {kRunsOf4Bits, 4}};
    if (std::ranges::count(kKinds, std::pair(coding_, bits_)) == 0) {
      throw FileError("is a BMP of {} bits with compression {}, which cannot be read", bits_,
                      coding_);
    }
    const Index needed = size_.height * BmpRowBytes(size_.width, bits_);
    if (!has_runs() && std::ssize(pixels_) < needed) throw CutImage();
  }

  void ReadPalette(Index at, Index entry_bytes, Index colours) {
    channels_ = 1;
    for (Index i = 0; i < colours; ++i) {
      std::array<std::uint8_t, 3>& rgb = palette_[i];
      for (int c = 0; c < 3; ++c) rgb[c] = Number(at + i * entry_bytes + 2 - c, 1);
      if (rgb[0] != rgb[1] || rgb[1] != rgb[2]) channels_ = 3;
    }
  }

  void ReadMasks(Index info_bytes) {
    masks_ = bits_ == 16 ? Masks{0x7C00, 0x3E0, 0x1F} : Masks{0xFF0000, 0xFF00, 0xFF};
    if (coding_ != kMasked) return;
    const int stated = info_bytes >= kBmpInfoBytes + 16 ? 4 : 3;
    for (Index c = 0; c < stated; ++c) {
      masks_[c] = Number(kBmpFileHeaderBytes + kBmpInfoBytes + 4 * c, 4);
    }
    if (masks_[3] != 0) channels_ = 4;
  }

  Raster ReadColours() const {
    Raster raster(size_, channels_);
    for (Index y = 0; y < size_.height; ++y) {
      const std::uint8_t* from = StoredRow(y);
      std::uint8_t* to = raster.row(RowOf(y));
      for (int x = 0; x < size_.width; ++x) {
        std::uint64_t pixel = 0;
        for (int bit = 0; bit < bits_; bit += 8) pixel |= std::uint64_t{*from++} << bit;
        // The highest bit of each field becomes that of a byte.
        for (int c = 0; c < channels_; ++c) {
          *to++ = (pixel & masks_[c]) << 8 >> std::bit_width(masks_[c]);
        }
      }
    }
    return raster;
  }

  Raster ReadIndices() const {
    Raster indices(size_, 1);
    for (Index y = 0; y < size_.height; ++y) {
      for (int x = 0; x < size_.width; ++x) {
        indices.row(RowOf(y))[x] = PackedNumber(StoredRow(y), x, bits_);
      }
    }
    return indices;
  }

  /// Each pair of bytes is a length and what to repeat; or 0, and a command or a number of pixels.
  Raster ReadRuns() const {
    enum Command { kEndOfRow, kEndOfPicture, kMove };
    Raster indices(size_, 1);
    std::fill_n(indices.row(0), Index{size_.height} * size_.width, 0);
    std::string_view rest = pixels_;
    const auto take = [&](size_t count) {
      if (rest.size() < count) throw CutImage();
      return UnsignedBytes(std::exchange(rest, rest.substr(count)));
    };
    Index x = 0;
    Index y = 0;
    const auto put = [&](const std::uint8_t* packed, int count, int period) {
      for (int i = 0; i < count && x < size_.width; ++i) {
        indices.row(RowOf(y))[x++] = PackedNumber(packed, i % period, bits_);
      }
    };
    while (y < size_.height) {
      const std::uint8_t* const pair = take(2);
      if (pair[0] > 0) {
        put(pair + 1, pair[0], 8 / bits_);
      } else if (pair[1] == kEndOfRow) {
        x = 0;
        ++y;
      } else if (pair[1] == kEndOfPicture) {
        break;
      } else if (pair[1] == kMove) {
        x += *take(1);
        y += *take(1);
      } else {
        put(take(CeilDiv(Index{pair[1]} * bits_, Index{16}) * 2), pair[1], pair[1]);
      }
    }
    return indices;
  }

  using Masks = std::array<std::uint32_t, 4>;

  std::string_view file_;
  std::string_view pixels_;
  ImageSize size_{};
  bool is_top_first_ = false;
  int bits_ = 0;
  Index coding_ = kPlain;
  int channels_ = 3;
  std::array<std::array<std::uint8_t, 3>, 256> palette_{};
  Masks masks_{};
};

/// Grey has a palette. Alpha is dropped.
std::string EncodeBmp(const Raster& raster) {
  const auto [height, width] = raster.size();
  const Index channels = std::min(raster.channels(), 3);
  const Index colours = channels == 1 ? 256 : 0;
  const Index start = kBmpFileHeaderBytes + kBmpInfoBytes + 4 * colours;
  const Index row_bytes = BmpRowBytes(width, 8 * channels);
  const Index size = start + height * row_bytes;
  std::string file = "BM";
  const auto add_word = [&](Index word) {
    for (int bit = 0; bit < 32; bit += 8) file += static_cast<char>(word >> bit);
  };
  for (const Index word : {size, Index{0}, start, kBmpInfoBytes, Index{width}, Index{height},
                           8 * channels << 16 | 1}) {
    add_word(word);
  }
  file.resize(kBmpFileHeaderBytes + kBmpInfoBytes);
  for (Index grey = 0; grey < colours; ++grey) add_word(grey * 0x010101);
  file.resize(size);
  for (Index y = 0; y < height; ++y) {
    char* to = &file[start + (height - 1 - y) * row_bytes];
    for (Index x = 0; x < width; ++x) {
      const std::uint8_t* const pixel = raster.row(y) + x * raster.channels();
      to = std::reverse_copy(pixel, pixel + channels, to);
    }
  }
  return file;
}

}  // namespace

const Codec kBmpCodec{
    ".bmp .dib ", [](std::string_view file) { return file.starts_with("BM"); },
    [](std::string_view file) { return BmpReader(file).header(); },
    [](std::string_view file, Reading reading) { return BmpReader(file).Decode(reading); },
    EncodeBmp};

}  // namespace caffe::io
