#include "caffe/io/drawing.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <string_view>
#include <utility>

#include "caffe/base/error.hpp"
#include "caffe/io/datum.hpp"

namespace caffe::io {
namespace {

using Ink = std::array<std::uint8_t, 3>;

constexpr int kGlyphWidth = 5;
constexpr int kGlyphHeight = 7;
constexpr std::string_view kLetters = "?ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789 .-_";
/// For each of kLetters, its rows from the top. The highest of a row's five bits is on the left.
constexpr std::uint8_t kGlyphs[kLetters.size()][kGlyphHeight] = {
    {14, 17, 1, 6, 4, 0, 4},      {4, 10, 17, 17, 31, 17, 17},  {30, 17, 17, 30, 17, 17, 30},
    {15, 16, 16, 16, 16, 16, 15}, {30, 17, 17, 17, 17, 17, 30}, {31, 16, 16, 28, 16, 16, 31},
    {31, 16, 16, 28, 16, 16, 16}, {15, 16, 16, 19, 17, 17, 15}, {17, 17, 17, 31, 17, 17, 17},
    {14, 4, 4, 4, 4, 4, 14},      {1, 1, 1, 1, 1, 17, 14},      {17, 18, 20, 28, 18, 17, 17},
    {16, 16, 16, 16, 16, 16, 31}, {17, 27, 21, 17, 17, 17, 17}, {17, 25, 25, 21, 19, 19, 17},
    {14, 17, 17, 17, 17, 17, 14}, {30, 17, 17, 30, 16, 16, 16}, {14, 17, 17, 17, 17, 18, 13},
    {30, 17, 17, 30, 18, 17, 17}, {15, 16, 16, 14, 1, 1, 30},   {31, 4, 4, 4, 4, 4, 4},
    {17, 17, 17, 17, 17, 17, 14}, {17, 17, 17, 10, 10, 4, 4},   {17, 17, 17, 17, 21, 27, 17},
    {17, 17, 10, 4, 10, 17, 17},  {17, 17, 10, 4, 4, 4, 4},     {31, 1, 2, 4, 8, 16, 31},
    {14, 17, 17, 21, 17, 17, 14}, {4, 12, 4, 4, 4, 4, 31},      {14, 17, 1, 6, 8, 16, 31},
    {30, 1, 1, 14, 1, 1, 30},     {18, 18, 18, 31, 2, 2, 2},    {31, 16, 16, 30, 1, 1, 30},
    {14, 16, 16, 30, 17, 17, 14}, {31, 1, 2, 2, 4, 4, 4},       {14, 17, 17, 14, 17, 17, 14},
    {14, 17, 17, 15, 1, 1, 14},   {0, 0, 0, 0, 0, 0, 0},        {0, 0, 0, 0, 0, 0, 4},
    {0, 0, 0, 14, 0, 0, 0},       {0, 0, 0, 0, 0, 0, 31}};

/// Steps of the golden angle round the hues keep neighbouring labels far apart.
Ink InkOfLabel(int label) {
  Ink ink{};
  for (int channel = 0; channel < 3; ++channel) {
    const double turns = std::numbers::phi * label + channel / 3.0;
    ink[channel] = static_cast<std::uint8_t>(160 + 95 * std::cos(2 * std::numbers::pi * turns));
  }
  return ink;
}

/// Three planes of bytes. What is drawn beyond them is lost.
class MarkCanvas {
 public:
  explicit MarkCanvas(const Datum& picture)
      : height_(picture.height()),
        width_(picture.width()),
        dot_(1 + std::max(height_, width_) / 600),
        bytes_(ShapeOf(picture).count(), '\0') {
    for (Index i = 0; i < std::ssize(bytes_); ++i) {
      bytes_[i] = static_cast<char>(std::lround(std::clamp(PixelAt(picture, i), 0.0F, 255.0F)));
    }
  }

  void Tint(std::span<const int> mask) {
    int label = 0;
    Ink ink{};
    for (size_t i = 0; i < mask.size(); ++i) {
      if (mask[i] < 1) continue;
      if (std::exchange(label, mask[i]) != mask[i]) ink = InkOfLabel(label);
      for (size_t channel = 0; channel < ink.size(); ++channel) {
        char& value = bytes_[channel * mask.size() + i];
        value = static_cast<char>((static_cast<std::uint8_t>(value) + ink[channel]) / 2);
      }
    }
  }

  void Draw(const CaptionedBox& mark) {
    if (!ops::IsSound(mark.box)) return;
    ops::Box<double> box = mark.box;
    ops::CutBox<double>(box, width_, height_);
    const auto side = [&](int k) { return static_cast<int>(std::lround(box[k])); };
    const Region whole{side(0), side(1), side(2) - side(0), side(3) - side(1)};
    const Ink ink = InkOfLabel(mark.label);
    const int stroke = dot_ + 1;
    for (const int x : {whole.x, side(2) - stroke}) Fill({x, whole.y, stroke, whole.height}, ink);
    for (const int y : {whole.y, side(3) - stroke}) Fill({whole.x, y, whole.width, stroke}, ink);

    const int advance = (kGlyphWidth + 1) * dot_;
    const std::string_view text = std::string_view(mark.caption).substr(0, width_ / advance);
    Region plate{0, 0, static_cast<int>(text.size()) * advance + dot_, (kGlyphHeight + 2) * dot_};
    plate.x = std::max(0, std::min(whole.x, width_ - plate.width));
    plate.y = std::max(0, whole.y - plate.height);
    Fill(plate, ink);
    for (int i = 0; i < std::ssize(text); ++i) {
      DrawLetter(text[i], plate.x + dot_ + i * advance, plate.y + dot_);
    }
  }

  std::string& bytes() { return bytes_; }

 private:
  void Fill(const Region& region, const Ink& ink) {
    for (Index channel = 0; channel < 3; ++channel) {
      for (int y = std::max(region.y, 0); y < std::min(region.y + region.height, height_); ++y) {
        for (int x = std::max(region.x, 0); x < std::min(region.x + region.width, width_); ++x) {
          bytes_[(channel * height_ + y) * width_ + x] = static_cast<char>(ink[channel]);
        }
      }
    }
  }

  void DrawLetter(char letter, int left, int top) {
    const size_t found =
        kLetters.find(static_cast<char>(std::toupper(static_cast<unsigned char>(letter))));
    const auto& rows = kGlyphs[found == std::string_view::npos ? 0 : found];
    for (int y = 0; y < kGlyphHeight; ++y) {
      for (int x = 0; x < kGlyphWidth; ++x) {
        if ((rows[y] >> (kGlyphWidth - 1 - x) & 1) == 0) continue;
        Fill({left + x * dot_, top + y * dot_, dot_, dot_}, {});
      }
    }
  }

  int height_;
  int width_;
  /// The side of a letter's dot.
  int dot_;
  std::string bytes_;
};

}  // namespace

Datum DrawMarks(Datum picture, std::span<const CaptionedBox> boxes, std::span<const int> mask) {
  if (picture.channels() != 3 || (!mask.empty() && std::ssize(mask) != ShapeOf(picture).count(1))) {
    throw ConfigError("marks need a colour picture, and a mask of its size");
  }
  MarkCanvas canvas(picture);
  canvas.Tint(mask);
  std::for_each(boxes.rbegin(), boxes.rend(), [&](const CaptionedBox& box) { canvas.Draw(box); });
  picture.clear_float_data();
  picture.set_data(std::move(canvas.bytes()));
  return picture;
}

}  // namespace caffe::io
