// A thread takes its rows of windows a band at a time, and those a chunk at a time. It multiplies a
// chunk with each of its panels, and finishes the sums while they are in the first cache.
#include <algorithm>

#include "caffe/ops/int8/host/band.hpp"
#include "caffe/ops/int8/host/gathered.hpp"
#include "caffe/ops/int8/host/host.hpp"
#include "caffe/ops/int8/host/sliding.hpp"

namespace caffe::ops::int8::host {
namespace {

/// In windows.
constexpr Index kChunk = 96;
constexpr Index kChunkOfTiles = 54;
constexpr Index kCacheLine = 64;

/// Calls `body` with the fewest even parts of `range` that have at most `most` each.
template <typename Body>
void ForEachPiece(IndexRange range, Index most, const Body& body) {
  const Index pieces = CeilDiv(range.size(), most);
  for (Index piece = 0; piece < pieces; ++piece) body(range.Part(piece, pieces));
}

class Convolution {
 public:
  Convolution(const Plan& plan, const ProductCall& call)
      : plan_(plan),
        kernels_(plan_.kernels),
        geometry_(plan_),
        x_(call.x.host<std::uint8_t>().data()),
        target_(TargetOf(call)),
        tile_bytes_(RoundUp(geometry_.pixel_bytes, kernels_.row_bytes() / 2)),
        // The extra line keeps the points of a tile from meeting in one set of the cache.
        point_pitch_(RoundUp(kChunkOfTiles * tile_bytes_, 2 * kCacheLine) + kCacheLine),
        tile_starts_(plan_.method == Method::kWinograd ? kChunkOfTiles : 0) {
    for (Index i = 0; i < std::ssize(tile_starts_); ++i) tile_starts_[i] = i * tile_bytes_;
    const Problem& problem = plan_.problem;
    const Index group_bytes = plan_.method == Method::kDepthwise
                                  ? 0
                                  : problem.group_channels() * kernels_.element_bytes();
    const std::byte* const packed = std::as_bytes(call.packed.host<std::uint8_t>()).data();
    const Index panel_bytes = plan_.panel_bytes();
    Columns columns{0, 0, problem.out_channels, call.factors.host<float>().data(),
                    call.offsets.host<float>().data()};
    panels_.resize(plan_.panels());
    for (Index i = 0; i < std::ssize(panels_); ++i, columns.first += columns.count) {
      columns.count = std::min(plan_.FirstFilter(i + 1), problem.out_channels) - columns.first;
      panels_[i] = {packed + i * panel_bytes, columns.first / problem.group_filters() * group_bytes,
                    columns};
    }
  }

  void Run(const Context& ctx) const {
    const Problem& problem = plan_.problem;
    const IndexRange rows{0, problem.batch * geometry_.rows.output};
    const Index threads =
        ThreadsFor(problem.pixels() * plan_.panels() * (problem.depth() / kernels_.elements + 8));
    const Index row_parts = PartsOfRows(rows.size(), threads);
    const Index band_rows = std::min(RowsOfBand(), CeilDiv(rows.size(), row_parts));

    const Index image_bytes = RoundUp(geometry_.BytesOfImage(band_rows), kCacheLine);
    const Index own_bytes =
        image_bytes + BytesOfSums() + BytesOfChunk(band_rows * geometry_.columns.output);
    const Tensor scratch = ctx.Allocate({threads, own_bytes}, DataType::kUint8);
    std::byte* const memory = std::as_writable_bytes(scratch.host<std::uint8_t>()).data();
    std::vector<Band> bands;
    bands.reserve(threads);
    for (Index i = 0; i < threads; ++i) {
      bands.emplace_back(plan_, geometry_, band_rows, memory + i * own_bytes);
    }
    ForEachPart(threads, [&](Index thread) {
      const IndexRange panels =
          IndexRange{0, plan_.panels()}.Part(thread / row_parts, threads / row_parts);
      if (panels.size() == 0) return;
      ForEachPiece(rows.Part(thread % row_parts, row_parts), band_rows, [&](IndexRange piece) {
        bands[thread].MoveTo(piece);
        RunBand(bands[thread], panels, memory + thread * own_bytes + image_bytes);
      });
    });
  }

 private:
  struct Panel {
    const std::byte* weights;
    /// Of its group's channels, within a prepared pixel.
    Index offset;
    Columns columns;
  };

  /// Threads share out the rows, so that each prepares only its own; and where that would leave too
  /// few windows to pay for reading the weights, the panels too.
  Index PartsOfRows(Index rows, Index threads) const {
    const Index windows = rows * geometry_.columns.output;
    Index best = 1;
    Index least_cost = INT64_MAX;
    for (Index parts = 1; parts <= threads; ++parts) {
      if (threads % parts != 0) continue;
      // Reading a panel costs about as much as six windows, and preparing them as one panel.
      const Index cost = (CeilDiv(rows, parts) * (windows / rows) + 6) *
                         (CeilDiv(plan_.panels(), threads / parts) + 1);
      if (cost <= least_cost) best = parts;
      least_cost = std::min(least_cost, cost);
    }
    return best;
  }

  Index RowsOfBand() const {
    const Index bytes = (plan_.method == Method::kAmx ? Index{256} : Index{96}) << 10;
    const Index rows = bytes / (geometry_.rows.stride * geometry_.row_bytes + 1);
    const Index most = CeilDiv(16 * kChunk, geometry_.columns.output);
    return std::clamp(rows, CeilDiv(kChunkOfTiles, geometry_.columns.output), most);
  }

  Index BytesOfSums() const {
    return std::max({kChunk, 4 * kChunkOfTiles, GatheredChunk::kMostWindows}) *
           kernels_.row_bytes();
  }
  Index point_sums_pitch() const { return (kChunkOfTiles + 1) * kernels_.panel; }
  /// For a band of so many windows.
  Index BytesOfChunk(Index windows) const {
    if (plan_.gathers()) {
      const Index most = GatheredChunk::CapacityFor(plan_);
      return GatheredChunk::BytesFor(plan_, std::min(RoundUp(windows, amx::kTileLines), most));
    }
    if (plan_.method != Method::kWinograd) return 0;
    return kWinogradPoints * (point_pitch_ + point_sums_pitch() * kWordBytes);
  }

  /// AMX wastes the rest of a tile, so all chunks but the last are whole tiles.
  Index GatheredAtOnce(Index windows) const {
    const Index chunks = CeilDiv(windows, GatheredChunk::CapacityFor(plan_));
    return RoundUp(CeilDiv(windows, chunks), amx::kTileLines);
  }

  void RunBand(const Band& band, IndexRange panels, std::byte* scratch) const {
    const IndexRange windows{0, std::ssize(band.starts())};
    auto* const sums = reinterpret_cast<std::int32_t*>(scratch);
    if (plan_.method == Method::kDepthwise) {
      for (Index panel = panels.first; panel < panels.last; ++panel) {
        band.SpreadPanel(x_, panel);
        ForEachPiece(windows, kChunk,
                     [&](IndexRange chunk) { RunPanel(band, chunk, panel, sums); });
      }
      return;
    }
    if (plan_.gathers_in_place()) {
      const std::uint8_t* const first = x_ + band.pixels().front() * geometry_.pixel_bytes;
      return RunGathered(band, reinterpret_cast<const std::byte*>(first), panels, sums);
    }
    band.Prepare(x_);
    if (plan_.gathers()) return RunGathered(band, band.image(), panels, sums);
    if (plan_.method == Method::kWinograd) {
      return ForEachPiece(windows, kChunkOfTiles, [&](IndexRange chunk) {
        RunTiles(band, chunk, panels, sums, scratch + BytesOfSums());
      });
    }
    ForEachPiece(windows, kChunk, [&](IndexRange chunk) {
      for (Index panel = panels.first; panel < panels.last; ++panel) {
        RunPanel(band, chunk, panel, sums);
      }
    });
  }

  void RunPanel(const Band& band, IndexRange chunk, Index panel, std::int32_t* sums) const {
    const auto multiply = plan_.method == Method::kDepthwise ? kernels_.multiply_channels
                          : plan_.method == Method::kNarrow  ? kernels_.multiply_narrow
                                                             : kernels_.multiply;
    const auto& [weights, offset, columns] = panels_[panel];
    multiply({band.image() + offset, band.starts().subspan(chunk.first, chunk.size()),
              geometry_.runs, plan_.run_words * kWordBytes, weights, sums});
    kernels_.finish(sums, band.pixels().subspan(chunk.first, chunk.size()), columns, target_);
  }

  void RunGathered(const Band& band, const std::byte* image, IndexRange panels,
                   std::int32_t* sums) const {
    const Index windows = std::ssize(band.starts());
    const Index step = GatheredAtOnce(windows);
    GatheredChunk chunk(plan_, step, reinterpret_cast<std::byte*>(sums) + BytesOfSums());
    for (Index first = 0; first < windows; first += step) {
      const Index count = std::min(step, windows - first);
      for (Index panel = panels.first; panel < panels.last; ++panel) {
        const auto& [weights, offset, columns] = panels_[panel];
        if (panel == panels.first || offset != panels_[panel - 1].offset) {
          chunk.Gather({image + offset, band.starts().subspan(first, count), geometry_.runs,
                        plan_.run_words * kWordBytes});
        }
        chunk.Multiply(weights, sums);
        kernels_.finish(sums, band.pixels().subspan(first, count), columns, target_);
      }
    }
  }

  void RunTiles(const Band& band, IndexRange chunk, IndexRange panels, std::int32_t* sums,
                std::byte* points) const {
    auto* const point_sums =
        reinterpret_cast<std::int32_t*>(points + kWinogradPoints * point_pitch_);
    for (Index i = 0; i < chunk.size(); ++i) {
      kernels_.transform_tile(band.image() + band.starts()[chunk.first + i],
                              plan_.problem.in_channels, geometry_.row_bytes,
                              points + tile_starts_[i], point_pitch_);
    }
    const Index point_bytes = plan_.point_bytes();
    for (Index panel = panels.first; panel < panels.last; ++panel) {
      for (Index point = 0; point < kWinogradPoints; ++point) {
        kernels_.multiply({points + point * point_pitch_,
                           std::span(tile_starts_).first(chunk.size()), geometry_.runs,
                           plan_.run_words * kWordBytes,
                           panels_[panel].weights + point * point_bytes,
                           point_sums + point * point_sums_pitch()});
      }
      kernels_.untransform_sums(point_sums, chunk.size(), point_sums_pitch(), sums);
      kernels_.finish(sums, band.pixels().subspan(4 * chunk.first, 4 * chunk.size()),
                      panels_[panel].columns, target_);
    }
  }

  const Plan& plan_;
  const Kernels& kernels_;
  const Band::Geometry geometry_;
  const std::uint8_t* const x_;
  const Target target_;
  std::vector<Panel> panels_;

  /// For Winograd's method: a point of a tile, and of a chunk of tiles.
  const Index tile_bytes_;
  const Index point_pitch_;
  std::vector<Index> tile_starts_;
};

}  // namespace

void Convolve(const Context& ctx, const Kernels& kernels, const ProductCall& call) {
  const Plan plan(kernels, call.problem);
  if (plan.method == Method::kSliding) return ConvolveBySliding(ctx, plan, call);
  Convolution(plan, call).Run(ctx);
}

}  // namespace caffe::ops::int8::host
