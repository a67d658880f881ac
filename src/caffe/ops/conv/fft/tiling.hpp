// How the FFT engine cuts a convolution into tiles, and what each size of tile costs.
#pragma once

#include <array>
#include <vector>

#include "caffe/ops/conv/algorithm.hpp"

namespace caffe::ops {

/// A plane that is transformed in place: each row has room for its half spectrum.
struct FftPlane {
  Index rows;
  Index columns;

  /// The complex numbers in its spectrum.
  Index points() const { return rows * (columns / 2 + 1); }
};

/// One axis, with its stride taken out: pixels that are equal modulo the stride form a phase, and
/// the phases become channels of a convolution at stride 1.
struct FftAxis {
  ConvAxis given;
  Index extent;  ///< Of the dilated filter, within a phase.
  Index step;    ///< The results of one tile that do not wrap around.
  Index tiles;
};

struct FftTiling {
  /// `side` is one of FftTileSides.
  FftTiling(const ConvCall& call, Index side);

  /// An estimate of the time, in flops of a direct convolution without matrix units.
  double Cost(const Context& ctx) const;

  FftPlane plane;
  std::array<FftAxis, 2> axes;  ///< A problem with one axis is a single row.
  Index tiles;                  ///< Of the whole batch.
  Index groups;
  Index inputs;   ///< Planes in one group of a tile of x: channels times phases.
  Index outputs;  ///< The same of y.
};

constexpr Index kFftScratchMib = 512;

/// The most that one scratch buffer takes: kFftScratchMib, or less on a small device.
Index FftScratchBytes(const Context& ctx);

/// The sides, in rising order, of the tiles that hold the filter and keep the filters' spectra
/// within FftScratchBytes. The problem has one or two axes.
std::vector<Index> FftTileSides(const Context& ctx, const ConvCall& call);

}  // namespace caffe::ops
