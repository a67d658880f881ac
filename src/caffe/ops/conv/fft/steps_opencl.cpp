#include "caffe/config.hpp"

#if CAFFE_HAS_VKFFT
#include "caffe/ops/conv/fft/steps.hpp"
#include "caffe/ops/conv/fft/vkfft.hpp"

namespace caffe::ops {
namespace {

constexpr std::string_view kFftFile = "ops/conv/fft/fft.cl";
constexpr Kernel<Plain<FftCut>, Divisor, In, Out> kFftGather{kFftFile, "fft_gather"};
constexpr Kernel<Plain<FftCut>, Divisor, In, Real, Gapped, Epilogue> kFftScatter{kFftFile,
                                                                                 "fft_scatter"};
constexpr Kernel<Plain<FftProduct>, Divisor, Divisor, Divisor, In, In, Out> kFftMultiply{
    kFftFile, "fft_multiply"};

constexpr Index kFftLanes = 32;
constexpr Index kFftTileRows = 8;
constexpr Index kFftTileColumns = 4;

Index FftGroupHeight(const Context& ctx) {
  return ctx.device_info().max_group_size >= 8 * kFftLanes ? 8 : 2;
}

Specialization FftSpecialization(const Context& ctx, DataType type, Index width) {
  Specialization specialization(type);
  specialization.Define("WIDTH", width)
      .Define("LANES", kFftLanes)
      .Define("GROUP_HEIGHT", FftGroupHeight(ctx))
      .Define("TILE_ROWS", kFftTileRows)
      .Define("TILE_COLUMNS", kFftTileColumns);
  return specialization;
}

Grid GridOfCut(const FftCut& cut, Index width) {
  return Grid::Items(cut.planes() / width * cut.rows.positions.value * cut.columns.positions.value);
}

class DeviceFftSteps final : public FftSteps {
 public:
  void Gather(const Context& ctx, const FftCut& cut, const Tensor& image,
              const Tensor& planes) const override {
    const Index width = VectorWidth(cut.channels, {image});
    ctx.Launch(kFftGather, FftSpecialization(ctx, image.type(), width), GridOfCut(cut, width), cut,
               cut.channels / width, image, planes);
  }

  void Transform(const Context& ctx, FftWay way, FftPlane plane,
                 const Tensor& planes) const override {
    TransformWithVkfft(ctx, way, plane, planes);
  }

  void Multiply(const Context& ctx, const FftProduct& product, const Tensor& a, const Tensor& b,
                const Tensor& c) const override {
    const Index group_height = FftGroupHeight(ctx);
    const Index down = CeilDiv(product.rows, 2 * kFftTileRows);
    const Index across = CeilDiv(product.columns, group_height / 2 * kFftTileColumns);
    const Index runs = CeilDiv(product.points, kFftLanes);
    ctx.Launch(
        kFftMultiply, FftSpecialization(ctx, c.type(), 1),
        Grid::Groups({product.groups * runs * down * across, 1, 1}, {kFftLanes, group_height, 1}),
        product, down, across, runs, a, b, c);
  }

  void Scatter(const Context& ctx, const FftCut& cut, const Tensor& planes, double scale,
               const Epilogue& epilogue, const Tensor& image) const override {
    const Index width =
        VectorWidth(cut.channels, {image, epilogue.scale, epilogue.shift, epilogue.residual});
    ctx.Launch(kFftScatter, FftSpecialization(ctx, image.type(), width), GridOfCut(cut, width), cut,
               cut.channels / width, planes, scale, image, epilogue);
  }
};

}  // namespace

const FftSteps& VkfftSteps() {
  static const DeviceFftSteps kSteps;
  return kSteps;
}

}  // namespace caffe::ops
#endif
