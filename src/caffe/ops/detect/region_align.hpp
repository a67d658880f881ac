// Bilinear samples on a grid laid over each of many regions of a batch of images.
// x is (images, channels, height, width) and y is (regions, channels, rows, columns). They and
// their gradients have one format, which on a device is channels-last.
#pragma once

#include "caffe/core/context.hpp"

namespace caffe::ops {

/// region_align.cl has the same numbers.
enum class RegionSampling {
  /// Mask R-CNN's: the mean of evenly spread samples in each cell. A region is at least a pixel
  /// wide, and a sample more than a pixel beyond the outermost centres counts as 0.
  kCells,
  /// The same with a pixel's centre at 0.5 instead of 0, and no least size.
  kAlignedCells,
  /// Cascade R-CNN's: one sample at each corner of the cells, so y has a row and a column more than
  /// the grid. Centres are at 0.5. A sample outside the image, or in an empty region, is 0.
  kCorners,
};

struct AlignedGrid {
  /// A cell's samples along one axis.
  static constexpr Index kMostSamples = 256;

  RegionSampling sampling;
  Index rows;  ///< Of y, as are the columns.
  Index columns;
  double scale;  ///< From the regions' coordinates to those of x.
  /// For cells: the samples along each axis, or 0 for as many as a cell has pixels.
  Index samples = 0;
  /// For corners: a region grows on each side by this share of its extent, ends included.
  double padding = 0;
};

/// For each row of image, left, top, right and bottom in the `real` tensor `regions`, a row of
/// seven reals: the image, and for the rows and then the columns, the start of the first cell, a
/// cell's extent and its number of samples. Raises a Fault for an image that x lacks, and for a box
/// that is not finite or needs more than kMostSamples.
Tensor PlaceSamples(const Context& ctx, const AlignedGrid& grid, const Tensor& regions,
                    Index images);

void AlignRegions(Context& ctx, const AlignedGrid& grid, const Tensor& places, const Tensor& x,
                  const Tensor& y);
void AlignRegionsGradient(Context& ctx, const AlignedGrid& grid, const Tensor& places,
                          const Tensor& dy, const Tensor& dx);

namespace host {
void PlaceSamples(const AlignedGrid& grid, const Tensor& regions, Index images,
                  const Fault& no_image, const Fault& no_box, const Tensor& places);
void AlignRegions(const AlignedGrid& grid, const Tensor& places, const Tensor& x, const Tensor& y);
void AlignRegionsGradient(const AlignedGrid& grid, const Tensor& places, const Tensor& dy,
                          const Tensor& dx);
}  // namespace host

}  // namespace caffe::ops
