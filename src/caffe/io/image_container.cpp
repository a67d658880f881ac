#include "caffe/io/image_container.hpp"

#include <algorithm>
#include <cstddef>

namespace caffe::io {
namespace {

using std::string_view_literals::operator""sv;

constexpr std::string_view kJpegSignature = "\xFF\xD8";
constexpr std::string_view kExifSignature = "Exif\0\0"sv;

/// As much of that part as there is.
std::string_view PartOf(std::string_view bytes, size_t first, size_t count) {
  return bytes.substr(std::min(first, bytes.size()), count);
}

enum JpegMarker {
  kFirstRestart = 0xD0,
  kEndOfImage = 0xD9,
  kStartOfScan = 0xDA,
  kExifSegment = 0xE1
};

/// Calls `stops(marker, payload)` for each marker until it returns true, and returns whether it
/// did. Payloads are stepped over, since a thumbnail in one has markers of its own.
template <typename Stops>
bool FindJpegMarker(std::string_view jpeg, const Stops& stops) {
  for (size_t at = jpeg.find('\xFF'); at < jpeg.size() - 1; at = jpeg.find('\xFF', at)) {
    const int marker = static_cast<unsigned char>(jpeg[++at]);
    if (marker <= 1 || marker == 0xFF) continue;  // A byte of a scan, or padding.
    const bool is_bare = marker >= kFirstRestart && marker <= kEndOfImage;
    const size_t length = is_bare ? 0 : NumberAt(jpeg, at + 1, 2, true);
    if (stops(marker, PartOf(PartOf(jpeg, at + 1, length), 2, length))) return true;
    at += 1 + length;
  }
  return false;
}

std::string_view ExifOfJpeg(std::string_view jpeg) {
  std::string_view exif;
  FindJpegMarker(jpeg, [&](int marker, std::string_view payload) {
    if (marker == kExifSegment && payload.starts_with(kExifSignature)) exif = payload;
    return !exif.empty() || marker == kStartOfScan;
  });
  return exif;
}

/// A chunk is a length, a name, the data and a checksum.
std::string_view ExifOfPng(std::string_view png) {
  for (size_t at = 8; at < png.size();) {
    const size_t length = NumberAt(png, at, 4, true);
    if (PartOf(png, at + 4, 4) == "eXIf") return PartOf(png, at + 8, length);
    at += 12 + length;
  }
  return {};
}

/// A chunk is a name, a length and the data, padded to an even size.
std::string_view ExifOfWebp(std::string_view webp) {
  for (size_t at = 12; at < webp.size();) {
    const size_t length = NumberAt(webp, at + 4, 4, false);
    if (PartOf(webp, at, 4) == "EXIF") return PartOf(webp, at + 8, length);
    at += 8 + length + length % 2;
  }
  return {};
}

std::string_view ExifOf(std::string_view contents) {
  if (contents.starts_with(kJpegSignature)) return ExifOfJpeg(contents);
  if (contents.starts_with("\x89PNG")) return ExifOfPng(contents);
  if (contents.starts_with("RIFF")) return ExifOfWebp(contents);
  return {};
}

/// A number in the first directory of a TIFF; 0 unless the tag is there with one value.
size_t FindTiffField(std::string_view tiff, size_t tag) {
  constexpr size_t kEntryBytes = 12;
  constexpr size_t kLongType = 4;
  const bool big_endian = tiff.starts_with("MM");
  const auto number = [&](size_t first, size_t count) {
    return NumberAt(tiff, first, count, big_endian);
  };
  const size_t directory = number(4, 4);
  for (size_t i = 0; i < number(directory, 2); ++i) {
    const size_t entry = directory + 2 + i * kEntryBytes;
    if (number(entry, 2) != tag || number(entry + 4, 4) != 1) continue;
    const size_t bytes = number(entry + 2, 2) == kLongType ? 4 : 2;
    return number(entry + 8, bytes);
  }
  return 0;
}

}  // namespace

size_t NumberAt(std::string_view bytes, size_t first, size_t count, bool big_endian) {
  const std::string_view digits = PartOf(bytes, first, count);
  size_t number = 0;
  for (size_t i = 0; i < digits.size(); ++i) {
    number =
        number << 8 | static_cast<unsigned char>(digits[big_endian ? i : digits.size() - 1 - i]);
  }
  return number;
}

int ExifOrientation(std::string_view file_contents) {
  constexpr size_t kOrientationTag = 0x112;
  std::string_view tiff = ExifOf(file_contents);
  if (tiff.starts_with(kExifSignature)) tiff.remove_prefix(kExifSignature.size());
  const size_t orientation = FindTiffField(tiff, kOrientationTag);
  return orientation >= 1 && orientation <= 8 ? static_cast<int>(orientation) : 1;
}

bool IsCutJpeg(std::string_view file_contents) {
  const auto is_end = [](int marker, std::string_view) { return marker == kEndOfImage; };
  return file_contents.starts_with(kJpegSignature) && !FindJpegMarker(file_contents, is_end);
}

}  // namespace caffe::io
