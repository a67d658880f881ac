// JPEG, with libjpeg-turbo.
#include <algorithm>
#include <cstdio>  // Which jpeglib.h needs.
#include <cstdlib>
#include <vector>

// clang-format off
#include <jpeglib.h>
// clang-format on

#include "caffe/io/codecs/codec.hpp"
#include "caffe/io/image_container.hpp"

namespace caffe::io {
namespace {

/// Errors become exceptions, which pass through libjpeg as its own long jumps would.
jpeg_error_mgr* ThrowingJpegErrors(jpeg_error_mgr& errors) {
  jpeg_std_error(&errors)->error_exit = [](j_common_ptr state) {
    char message[JMSG_LENGTH_MAX];
    state->err->format_message(state, message);
    if (state->is_decompressor != FALSE) throw DamagedImage(message);
    throw FileError("cannot be encoded as a JPEG: {}", message);
  };
  return &errors;
}

struct JpegReader {
  JpegReader() {
    state.err = ThrowingJpegErrors(errors);
    jpeg_create_decompress(&state);
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&state); }

  ImageHeader Open(std::string_view file) {
    jpeg_mem_src(&state, UnsignedBytes(file), file.size());
    jpeg_read_header(&state, TRUE);
    return {StatedSize(state.image_height, state.image_width), state.num_components == 1 ? 1 : 3};
  }

  jpeg_error_mgr errors{};
  jpeg_decompress_struct state{};
};

struct JpegWriter {
  JpegWriter() {
    state.err = ThrowingJpegErrors(errors);
    jpeg_create_compress(&state);
    jpeg_mem_dest(&state, &bytes, &size);
  }
  JpegWriter(const JpegWriter&) = delete;
  JpegWriter& operator=(const JpegWriter&) = delete;
  ~JpegWriter() {
    state.dest->term_destination(&state);  // Points `bytes` to the latest buffer.
    jpeg_destroy_compress(&state);
    std::free(bytes);
  }

  jpeg_error_mgr errors{};
  jpeg_compress_struct state{};
  unsigned char* bytes = nullptr;
  unsigned long size = 0;
};

/// Adobe's files hold each ink as 255 for none.
Raster RgbOfInks(const Raster& inks) {
  Raster rgb(inks.size(), 3);
  for (Index i = 0; i < Index{inks.size().height} * inks.size().width; ++i) {
    const std::uint8_t* const pixel = inks.row(0) + 4 * i;
    for (int c = 0; c < 3; ++c) {
      rgb.row(0)[3 * i + c] = pixel[3] - ((255 - pixel[c]) * pixel[3] >> 8);
    }
  }
  return rgb;
}

/// Narrows the rows to about the columns of `part`, and widens `part` to them.
void CropJpegRows(jpeg_decompress_struct& state, Region& part) {
  // Colour that is stored at a lower resolution is interpolated differently at a crop's edges.
  constexpr int kMargin = 8;
  JDIMENSION left = std::max(part.x - kMargin, 0);
  JDIMENSION width = std::min<JDIMENSION>(part.x + part.width + kMargin, state.output_width) - left;
  jpeg_crop_scanline(&state, &left, &width);
  part.x = static_cast<int>(left);
  part.width = static_cast<int>(width);
}

ImageHeader ReadJpegHeader(std::string_view file) {
  JpegReader reader;
  reader.errors.output_message = [](j_common_ptr /*state*/) {};  // Decoding will warn.
  ImageHeader header = reader.Open(file);
  header.orientation = ExifOrientation(file);
  return header;
}

Raster DecodeJpeg(std::string_view file, Reading reading) {
  if (reading == Reading::kLabels) {
    throw FileError("is a JPEG, whose compression changes labels. Save masks as PNG.");
  }
  Region whole = Region::Of(ReadJpegHeader(file).size);
  return DecodeJpegPart(file, reading, 1, whole);
}

}  // namespace

Raster DecodeJpegPart(std::string_view file, Reading reading, int reduction, Region& part) {
  JpegReader reader;
  jpeg_decompress_struct& state = reader.state;
  const bool is_grey = reader.Open(file).channels == 1 || reading == Reading::kGrey;
  const bool has_inks = state.num_components == 4;
  state.out_color_space = is_grey ? JCS_GRAYSCALE : JCS_RGB;
  if (has_inks) state.out_color_space = JCS_CMYK;
  state.scale_denom = reduction;
  jpeg_start_decompress(&state);
  CropJpegRows(state, part);
  if (part.y > 0) jpeg_skip_scanlines(&state, part.y);

  Raster raster(part.size(), state.output_components);
  std::vector<JSAMPROW> rows(part.height);
  for (int y = 0; y < part.height; ++y) rows[y] = raster.row(y);
  for (JDIMENSION done = 0; done < rows.size();) {
    const JDIMENSION more = jpeg_read_scanlines(&state, &rows[done], rows.size() - done);
    if (more == 0) throw DamagedImage("its rows end early");
    done += more;
  }
  if (has_inks) return RgbOfInks(raster);
  return raster;
}

std::string EncodeJpeg(const Raster& raster, int quality) {
  JpegWriter writer;
  jpeg_compress_struct& state = writer.state;
  state.image_height = raster.size().height;
  state.image_width = raster.size().width;
  state.input_components = raster.channels();
  constexpr J_COLOR_SPACE kSpaces[] = {JCS_GRAYSCALE, JCS_UNKNOWN, JCS_RGB, JCS_EXT_RGBX};
  state.in_color_space = kSpaces[raster.channels() - 1];
  jpeg_set_defaults(&state);
  jpeg_set_quality(&state, quality, TRUE);
  jpeg_start_compress(&state, TRUE);
  for (int y = 0; y < raster.size().height; ++y) {
    JSAMPROW row = raster.row(y);
    jpeg_write_scanlines(&state, &row, 1);
  }
  jpeg_finish_compress(&state);
  return {reinterpret_cast<const char*>(writer.bytes), writer.size};
}

const Codec kJpegCodec{
    ".jpg .jpeg .jpe .jfif ", [](std::string_view file) { return file.starts_with("\xFF\xD8"); },
    ReadJpegHeader, DecodeJpeg, [](const Raster& raster) { return EncodeJpeg(raster, 95); }};

}  // namespace caffe::io
