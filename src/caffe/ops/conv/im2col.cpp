#include "caffe/ops/conv/im2col.hpp"

#include <array>

#include "caffe/core/transfer.hpp"
#include "caffe/ops/conv/host/windows.hpp"

namespace caffe::ops {
namespace {

/// `unfolding_t` in im2col.cl.
struct Unfolding {
  struct Axis {
    std::int32_t input, output, kernel_size, stride, pad, dilation;
  };

  explicit Unfolding(std::span<const ConvAxis> conv_axes) {
    const auto narrow = [](Index value) { return static_cast<std::int32_t>(value); };
    for (const ConvAxis& from : conv_axes) {
      const Axis& axis =
          axes.at(rank++) = {narrow(from.input),  narrow(from.output()), narrow(from.kernel),
                             narrow(from.stride), narrow(from.pad),      narrow(from.dilation)};
      inputs *= axis.input;
      outputs *= axis.output;
      taps *= axis.kernel_size;
    }
  }

  std::int32_t rank = 0;
  std::int32_t inputs = 1;
  std::int32_t outputs = 1;
  std::int32_t taps = 1;
  std::array<Axis, 31> axes{};  ///< As many as a blob can have after its channels.
};

constexpr Kernel<Index, Plain<Unfolding>, In, Out> kIm2colKernel{"ops/conv/im2col.cl", "im2col"};
constexpr Kernel<Index, Plain<Unfolding>, In, Out> kCol2imKernel{"ops/conv/im2col.cl", "col2im"};

}  // namespace

void Im2col(Context& ctx, std::span<const ConvAxis> axes, const Tensor& images,
            const Tensor& columns) {
  if (columns.count() == 0) return;
  const Unfolding unfolding(axes);
  if (!ctx.on_host()) {
    ctx.Launch(kIm2colKernel, Specialization(images.type()), Grid::Items(columns.count()),
               columns.count(), unfolding, images, columns);
    return;
  }
  const Windows windows(axes, unfolding.outputs);
  WithRealType(images.type(), [&]<typename T>(T) {
    windows.Gather(windows.bands[0], columns.count() / (windows.taps * windows.outputs),
                   images.host<const T>().data(), columns.host<T>().data());
  });
}

void Col2im(Context& ctx, std::span<const ConvAxis> axes, const Tensor& columns,
            const Tensor& images) {
  if (images.count() == 0) return;
  const Unfolding unfolding(axes);
  if (!ctx.on_host()) {
    ctx.Launch(kCol2imKernel, Specialization(images.type()), Grid::Items(images.count()),
               images.count(), unfolding, columns, images);
    return;
  }
  Fill(ctx, images, 0);
  const Windows windows(axes, unfolding.outputs);
  WithRealType(images.type(), [&]<typename T>(T) {
    windows.Scatter(windows.bands[0], images.count() / windows.inputs,
                    columns.host<const T>().data(), images.host<T>().data());
  });
}

}  // namespace caffe::ops
