// The first picture of a TIFF, with libtiff.
#include <tiffio.h>

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <vector>

#include "caffe/io/codecs/codec.hpp"

namespace caffe::io {
namespace {

/// A file in memory, as libtiff sees it.
class TiffFile {
 public:
  /// For reading.
  explicit TiffFile(std::string_view contents) : contents_(contents), tiff_(Open("rm")) {}
  /// For writing.
  TiffFile() : tiff_(Open("w")) {}
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;
  ~TiffFile() { TIFFClose(tiff_); }

  TIFF* get() const { return tiff_; }
  std::string_view contents() const { return contents_; }
  void Require(bool success) const {
    if (!success) throw DamagedImage(error_);
  }
  template <typename T>
  T Field(ttag_t tag) const {
    T value{};
    TIFFGetFieldDefaulted(tiff_, tag, &value);
    return value;
  }

 private:
  static TiffFile& Of(void* handle) { return *static_cast<TiffFile*>(handle); }

  static tmsize_t Read(thandle_t handle, void* to, tmsize_t count) {
    TiffFile& file = Of(handle);
    if (file.position_ >= file.contents_.size()) return 0;
    const size_t copied = file.contents_.copy(static_cast<char*>(to), count, file.position_);
    file.position_ += copied;
    return static_cast<tmsize_t>(copied);
  }

  static tmsize_t Write(thandle_t handle, void* from, tmsize_t count) {
    TiffFile& file = Of(handle);
    file.written_.resize(std::max(file.written_.size(), file.position_ + count));
    std::memcpy(file.written_.data() + file.position_, from, count);
    file.position_ += count;
    file.contents_ = file.written_;
    return count;
  }

  static toff_t Seek(thandle_t handle, toff_t offset, int whence) {
    TiffFile& file = Of(handle);
    if (whence == SEEK_CUR) offset += file.position_;
    if (whence == SEEK_END) offset += file.contents_.size();
    return file.position_ = offset;
  }

  static int NoteError(TIFF* /*tiff*/, void* handle, const char* /*module*/, const char* format,
                       va_list values) {
    char message[200];
    std::vsnprintf(message, sizeof(message), format, values);
    Of(handle).error_ = message;
    return 1;
  }

  TIFF* Open(const char* mode) {
    const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(
        TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), NoteError, this);
    TIFFOpenOptionsSetWarningHandlerExtR(
        options.get(), [](TIFF*, void*, const char*, const char*, va_list) { return 1; }, nullptr);
    TIFF* const tiff = TIFFClientOpenExt(
        "TIFF", mode, this, Read, Write, Seek, [](thandle_t) { return 0; },
        [](thandle_t handle) -> toff_t { return Of(handle).contents_.size(); }, nullptr, nullptr,
        options.get());
    Require(tiff != nullptr);
    return tiff;
  }

  std::string written_;
  std::string_view contents_;
  size_t position_ = 0;
  std::string error_ = "libtiff cannot read it";
  TIFF* tiff_;
};

template <typename T>
float TiffSample(const std::uint8_t* row, Index index) {
  T value;
  std::memcpy(&value, row + index * Index{sizeof(T)}, sizeof(T));
  return static_cast<float>(value);
}

template <int kBits>
float PackedTiffSample(const std::uint8_t* row, Index index) {
  return static_cast<float>(PackedNumber(row, index, kBits));
}

/// A type of stored number, and how it becomes a brightness in which 255 is white.
struct TiffSampleType {
  int format;
  int bits;
  float (*read)(const std::uint8_t* row, Index index);
  float brightness;
  bool fits_bytes;
};

constexpr float kBrightnessOfWideNumbers = 255.0F / UINT16_MAX;
constexpr TiffSampleType kTiffSampleTypes[] = {
    {SAMPLEFORMAT_UINT, 1, PackedTiffSample<1>, 255, true},
    {SAMPLEFORMAT_UINT, 2, PackedTiffSample<2>, 85, true},
    {SAMPLEFORMAT_UINT, 4, PackedTiffSample<4>, 17, true},
    {SAMPLEFORMAT_UINT, 8, TiffSample<std::uint8_t>, 1, true},
    {SAMPLEFORMAT_UINT, 16, TiffSample<std::uint16_t>, 1.0F / 256, true},
    {SAMPLEFORMAT_UINT, 32, TiffSample<std::uint32_t>, kBrightnessOfWideNumbers, false},
    {SAMPLEFORMAT_INT, 8, TiffSample<std::int8_t>, kBrightnessOfWideNumbers, false},
    {SAMPLEFORMAT_INT, 16, TiffSample<std::int16_t>, kBrightnessOfWideNumbers, false},
    {SAMPLEFORMAT_INT, 32, TiffSample<std::int32_t>, kBrightnessOfWideNumbers, false},
    {SAMPLEFORMAT_IEEEFP, 32, TiffSample<float>, 255, false},
    {SAMPLEFORMAT_IEEEFP, 64, TiffSample<double>, 255, false},
};

class TiffReader {
 public:
  explicit TiffReader(std::string_view contents)
      : file_(contents),
        size_(StatedSize(file_.Field<std::uint32_t>(TIFFTAG_IMAGELENGTH),
                         file_.Field<std::uint32_t>(TIFFTAG_IMAGEWIDTH))),
        samples_(Short(TIFFTAG_SAMPLESPERPIXEL)),
        model_(Short(TIFFTAG_PHOTOMETRIC)) {}

  ImageHeader header() const {
    const int orientation = Short(TIFFTAG_ORIENTATION);
    int channels = is_plain() && samples_ >= 4 ? 4 : 3;
    if (is_grey()) channels = 1;
    return {size_, channels, orientation >= 1 && orientation <= 8 ? orientation : 1};
  }

  Raster Decode(Reading reading) const {
    const bool wants_labels = reading == Reading::kLabels;
    if (wants_labels && model_ == PHOTOMETRIC_PALETTE) return ReadSamples(1, true);
    if (is_plain() || (wants_labels && is_grey())) {
      return ReadSamples(header().channels, wants_labels);
    }
    return ReadThroughRgba();
  }

 private:
  int Short(ttag_t tag) const { return file_.Field<std::uint16_t>(tag); }
  bool is_grey() const { return model_ <= PHOTOMETRIC_MINISBLACK && samples_ < 3; }
  /// Whether the stored numbers are the brightness of grey, or of red, green and blue.
  bool is_plain() const {
    return model_ == PHOTOMETRIC_MINISBLACK || (model_ == PHOTOMETRIC_RGB && samples_ >= 3);
  }

  const TiffSampleType& sample_type() const {
    const int bits = Short(TIFFTAG_BITSPERSAMPLE);
    for (const TiffSampleType& type : kTiffSampleTypes) {
      if (type.format == Short(TIFFTAG_SAMPLEFORMAT) && type.bits == bits) return type;
    }
    throw FileError("has numbers of {} bits, of a kind that cannot be read", bits);
  }

  /// Of a tile or a strip.
  ImageSize block_size() const {
    if (TIFFIsTiled(file_.get()) != 0) {
      return StatedSize(file_.Field<std::uint32_t>(TIFFTAG_TILELENGTH),
                        file_.Field<std::uint32_t>(TIFFTAG_TILEWIDTH));
    }
    const Index rows = file_.Field<std::uint32_t>(TIFFTAG_ROWSPERSTRIP);
    return StatedSize(std::min<Index>(rows, size_.height), size_.width);
  }

  void ReadBlock(const Region& block, int plane, const Raster& bytes) const {
    TIFF* const tiff = file_.get();
    const Index room = bytes.size().height * bytes.row_bytes();
    file_.Require(
        (TIFFIsTiled(tiff) != 0
             ? TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, block.x, block.y, 0, plane),
                                   bytes.row(0), room)
             : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, block.y, plane), bytes.row(0),
                                    room)) >= block.height * bytes.row_bytes());
  }

  /// Fills one channel of `block` with every `step`th number of the rows of `bytes`.
  static void Scatter(const Raster& bytes, Index first, Index step, const TiffSampleType& type,
                      float factor, const Region& block, int channel, const Raster& raster) {
    for (Index y = 0; y < block.height; ++y) {
      for (Index x = 0; x < block.width; ++x) {
        const float value = type.read(bytes.row(y), first + x * step) * factor;
        const Index to = (block.x + x) * raster.channels() + channel;
        if (raster.of_floats()) {
          raster.row<float>(block.y + y)[to] = value;
        } else {
          raster.row(block.y + y)[to] = static_cast<std::uint8_t>(value);
        }
      }
    }
  }

  Raster ReadSamples(int channels, bool as_labels) const {
    const TiffSampleType& type = sample_type();
    Raster raster(size_, channels, !type.fits_bytes || (as_labels && type.bits > 8));
    const bool has_planes = Short(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
    const Index step = has_planes ? 1 : samples_;
    const auto [rows, columns] = block_size();
    const Raster bytes(StatedSize(rows, CeilDiv(columns * step * type.bits, Index{8})), 1);
    for (int y = 0; y < size_.height; y += rows) {
      for (int x = 0; x < size_.width; x += columns) {
        const Region block = Region{x, y, columns, rows}.Within(Region::Of(size_));
        for (int c = 0; c < channels; ++c) {
          if (c == 0 || has_planes) ReadBlock(block, c, bytes);
          Scatter(bytes, has_planes ? 0 : c, step, type, as_labels ? 1 : type.brightness, block, c,
                  raster);
        }
      }
    }
    return raster;
  }

  /// For palettes, inks, YCbCr and the like.
  Raster ReadThroughRgba() const {
    const Raster words(size_, 4);
    // Asked for the file's own orientation, libtiff leaves the rows and columns as they are.
    file_.Require(TIFFReadRGBAImageOriented(file_.get(), size_.width, size_.height,
                                            words.row<std::uint32_t>(0), header().orientation,
                                            /*stop_on_error=*/1) != 0);
    const int channels = header().channels;
    Raster raster(size_, channels);
    for (Index i = 0; i < Index{size_.height} * size_.width; ++i) {
      for (int c = 0; c < channels; ++c) {
        raster.row(0)[i * channels + c] = words.row<std::uint32_t>(0)[i] >> 8 * c;
      }
    }
    return raster;
  }

  TiffFile file_;
  ImageSize size_;
  int samples_;
  int model_;
};

bool IsTiff(std::string_view file) {
  using std::string_view_literals::operator""sv;
  return file.starts_with("II*\0"sv) || file.starts_with("MM\0*"sv) ||
         file.starts_with("II+\0"sv) || file.starts_with("MM\0+"sv);
}

std::string EncodeTiff(const Raster& raster) {
  const TiffFile file;
  const std::pair<ttag_t, int> fields[] = {
      {TIFFTAG_IMAGELENGTH, raster.size().height},
      {TIFFTAG_IMAGEWIDTH, raster.size().width},
      {TIFFTAG_ROWSPERSTRIP, raster.size().height},
      {TIFFTAG_BITSPERSAMPLE, 8},
      {TIFFTAG_SAMPLESPERPIXEL, raster.channels()},
      {TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG},
      {TIFFTAG_PHOTOMETRIC, raster.channels() == 1 ? PHOTOMETRIC_MINISBLACK : PHOTOMETRIC_RGB},
      {TIFFTAG_COMPRESSION, COMPRESSION_LZW}};
  for (const auto& [tag, value] : fields) TIFFSetField(file.get(), tag, value);
  const std::uint16_t alpha = EXTRASAMPLE_UNASSALPHA;
  if (raster.channels() == 4) TIFFSetField(file.get(), TIFFTAG_EXTRASAMPLES, 1, &alpha);
  const Index bytes = raster.size().height * raster.row_bytes();
  if (TIFFWriteEncodedStrip(file.get(), 0, raster.row(0), bytes) < 0 ||
      TIFFFlush(file.get()) == 0) {
    throw FileError("cannot be encoded as a TIFF");
  }
  return std::string(file.contents());
}

}  // namespace

const Codec kTiffCodec{
    ".tif .tiff ", IsTiff, [](std::string_view file) { return TiffReader(file).header(); },
    [](std::string_view file, Reading reading) { return TiffReader(file).Decode(reading); },
    EncodeTiff};

}  // namespace caffe::io
