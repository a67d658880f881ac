// The kernel arguments that finish.clh declares.
#pragma once

#include "caffe/ops/int8/int8.hpp"

namespace caffe::ops::int8::device {

/// `axis_t`.
struct DeviceAxis {
  explicit DeviceAxis(const Axis& axis)
      : input(static_cast<std::int32_t>(axis.input)),
        stride(static_cast<std::int32_t>(axis.stride)),
        pad(static_cast<std::int32_t>(axis.pad)),
        dilation(static_cast<std::int32_t>(axis.dilation)),
        taps(axis.kernel),
        output(axis.output) {}
  void Bind(Arguments& arguments) const { arguments.AddPlain(*this); }

  std::int32_t input;
  std::int32_t stride;
  std::int32_t pad;
  std::int32_t dilation;
  Divisor taps;
  Divisor output;
};

/// `OUTPUT_PARAMETERS`.
struct OutputArgument {
  OutputArgument(const Output& output) : output(output) {}  // NOLINT(google-explicit-constructor)
  void Bind(Arguments& arguments) const {
    const Tensor none;
    const bool has_bytes = output.y.type() == DataType::kUint8;
    arguments.AddPlain(Finish(output.epilogue));
    In(output.residual).Bind(arguments);
    Out(has_bytes ? output.y : none).Bind(arguments);
    Out(has_bytes ? none : output.y).Bind(arguments);
  }
  const Output& output;
};

/// Sets `folded` as fold_windows does.
void FoldWindows(Context& ctx, const Problem& problem, const Tensor& x, const Tensor& folded);

}  // namespace caffe::ops::int8::device
