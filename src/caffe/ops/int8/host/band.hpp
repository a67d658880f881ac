#pragma once

#include <span>
#include <vector>

#include "caffe/core/parallel.hpp"
#include "caffe/ops/int8/host/plan.hpp"

namespace caffe::ops::int8::host {

/// Some rows of windows, counted through the batch, and the part of the input that they read:
/// padded, and prepared for the kernels in memory that stays in cache.
class Band {
 public:
  /// What all the bands of a call share. A window of Winograd's method is a tile.
  struct Geometry {
    explicit Geometry(const Plan& plan);

    Index RowsOfImage(Index window_rows) const;
    /// The kernels read a little beyond the last pixel.
    Index BytesOfImage(Index window_rows) const {
      return RowsOfImage(window_rows) * row_bytes + kWidestPanel * kWordBytes;
    }

    Axis rows;
    Axis columns;
    /// Of the prepared image. That of a depthwise problem has one panel's channels.
    Index width;
    Index pixel_bytes;
    Index row_bytes;
    /// As for Block.
    std::vector<Index> runs;
  };

  /// Takes all the memory that it needs for up to `window_rows`, but for `image`.
  Band(const Plan& plan, const Geometry& geometry, Index window_rows, std::byte* image);

  void MoveTo(IndexRange window_rows);
  void Prepare(const std::uint8_t* x) const;
  void SpreadPanel(const std::uint8_t* x, Index panel) const;

  const std::byte* image() const { return image_; }
  /// For each window.
  std::span<const Index> starts() const { return starts_; }
  /// For each of their outputs, the pixel of the result, or -1 for one beyond it.
  std::span<const Index> pixels() const { return pixels_; }

 private:
  void AddWindows(Index image, Index row, Index rows, Index start);

  const Plan& plan_;
  const Geometry& geometry_;
  std::byte* image_;
  /// The pixels of padding before a row, and those of the input that follow.
  Index pad_;
  Index inputs_;
  /// For each prepared row, that of the input through the batch, or -1.
  std::vector<Index> sources_;
  std::vector<Index> starts_;
  std::vector<Index> pixels_;
};

}  // namespace caffe::ops::int8::host
