// Netpbm's PBM, PGM and PPM, as text (P1 to P3) or binary (P4 to P6).
#include <algorithm>
#include <charconv>

#include "caffe/io/codecs/codec.hpp"

namespace caffe::io {
namespace {

class PnmReader {
 public:
  explicit PnmReader(std::string_view file)
      : rest_(file.substr(2)), is_text_(file[1] <= '3'), kind_((file[1] - '1') % 3) {
    const Index width = TakeNumber();
    size_ = StatedSize(TakeNumber(), width);
    white_ = kind_ == kBits ? 1 : TakeNumber();
    if (white_ < 1 || white_ > UINT16_MAX) throw DamagedImage("its largest value is out of range");
    // One character of white space ends the header. In text, a value has at least one digit.
    if (std::ssize(rest_) <= size_.height * (is_text_ ? row_values() : row_bytes())) {
      throw CutImage();
    }
    rest_.remove_prefix(1);
  }

  ImageHeader header() const { return {size_, channels()}; }

  Raster Decode(Reading reading) {
    const bool wants_labels = reading == Reading::kLabels;
    Raster raster(size_, channels(), wants_labels && is_wide());
    for (Index y = 0; y < size_.height; ++y) {
      for (Index i = 0; i < row_values(); ++i) {
        const Index stored = is_text_ ? TakeTextValue() : BinaryValue(y, i);
        const Index value = kind_ == kBits ? 1 - stored : stored;  // A set bit is black.
        if (raster.of_floats()) {
          raster.row<float>(y)[i] = static_cast<float>(value);
        } else {
          raster.row(y)[i] = wants_labels ? value : BrightnessOf(value);
        }
      }
    }
    return raster;
  }

 private:
  enum Kind { kBits, kGreys, kColours };

  int channels() const { return kind_ == kColours ? 3 : 1; }
  bool is_wide() const { return white_ > UINT8_MAX; }
  Index row_values() const { return Index{size_.width} * channels(); }
  Index row_bytes() const {
    if (kind_ == kBits) return CeilDiv(row_values(), Index{8});
    return row_values() * (is_wide() ? 2 : 1);
  }

  /// As in Caffe, binary values are not scaled by the largest one.
  Index BrightnessOf(Index value) const {
    if (is_wide()) return value >> 8;
    return is_text_ || kind_ == kBits ? value * UINT8_MAX / white_ : value;
  }

  Index BinaryValue(Index y, Index i) const {
    const std::uint8_t* const row = UnsignedBytes(rest_) + y * row_bytes();
    if (kind_ == kBits) return PackedNumber(row, i, 1);
    return is_wide() ? row[2 * i] << 8 | row[2 * i + 1] : row[i];
  }

  Index TakeTextValue() { return std::min(TakeNumber(kind_ == kBits ? 1 : kMostDigits), white_); }

  /// Steps over white space and comments.
  Index TakeNumber(size_t most_digits = kMostDigits) {
    size_t first = 0;
    while ((first = rest_.find_first_not_of(" \t\r\n\v\f", first)) < rest_.size() &&
           rest_[first] == '#') {
      first = rest_.find_first_of("\r\n", first);
    }
    if (first >= rest_.size()) throw CutImage();
    const std::string_view digits = rest_.substr(first, most_digits);
    std::uint32_t number = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
    if (error != std::errc()) throw DamagedImage("a number is expected");
    rest_.remove_prefix(end - rest_.data());
    return number;
  }

  static constexpr size_t kMostDigits = 20;

  std::string_view rest_;
  bool is_text_;
  int kind_;
  ImageSize size_{};
  Index white_ = 1;
};

/// A PGM or a PPM, as the channels demand. Alpha is dropped.
std::string EncodePnm(const Raster& raster) {
  const auto [height, width] = raster.size();
  const int channels = std::min(raster.channels(), 3);
  std::string file = fmt::format("P{}\n{} {}\n255\n", channels == 1 ? 5 : 6, width, height);
  for (Index i = 0; i < Index{height} * width; ++i) {
    file.append(raster.row<char>(0) + i * raster.channels(), channels);
  }
  return file;
}

}  // namespace

const Codec kPnmCodec{
    ".ppm .pgm .pbm .pnm ",
    [](std::string_view file) {
      return file.size() > 2 && file[0] == 'P' && file[1] >= '1' && file[1] <= '6';
    },
    [](std::string_view file) { return PnmReader(file).header(); },
    [](std::string_view file, Reading reading) { return PnmReader(file).Decode(reading); },
    EncodePnm};

}  // namespace caffe::io
