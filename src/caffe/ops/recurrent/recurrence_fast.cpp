// The forward sweep on the fast host: W is packed once, and the cells go in vectors.
#include "caffe/ops/conv/fast_host/direct.hpp"
#include "caffe/ops/recurrent/recurrence.hpp"

namespace caffe::ops {

bool RecursInVectors(const Context& ctx, const Recurrence& recurrence) {
  return ctx.fast_host && recurrence.cell != Cell::kResetFirstGru && recurrence.limits.clip <= 0;
}

void fast_host::Recur(const Context& ctx, const Recurrence& recurrence,
                      const Trajectory& trajectory) {
  const simd::Kernels& kernels = simd::ActiveKernels();
  const Index streams = recurrence.streams();
  const Index hidden = recurrence.hidden();
  const Index gates = GatesOf(recurrence.cell) * hidden;
  const Index width = recurrence.cell == Cell::kGru ? 3 * hidden : gates;
  const ConvProblem problem{.batch = streams, .in_channels = hidden, .out_channels = width};
  const PackedFilters filters(ctx, {problem,
                                    ConvDirection::kForward,
                                    {},
                                    recurrence.weights.Slice(0, width),
                                    {},
                                    {},
                                    {},
                                    recurrence.cache});
  const Tensor products = ctx.Allocate({streams, width}, DataType::kFloat);

  const simd::Output recurrent{.result = {FloatsOf(products), width}};
  const simd::Rows<float> z{FloatsOf(trajectory.gates), gates};
  const simd::Rows<float> h{FloatsOf(trajectory.h), hidden};
  const simd::Rows<float> c{FloatsOf(trajectory.c), hidden};
  const simd::Rows<float> constant{FloatsOf(recurrence.constant), gates};
  const float* const cont = FloatsOf(recurrence.cont);
  const auto advance = [&](Index t, IndexRange some) {
    for (Index stream = some.first; stream < some.last; ++stream) {
      const Index row = t * streams + stream;
      const Index row_of_c = trajectory.is_kept ? row : stream;
      kernels.advance_cells(recurrence.cell,
                            {.hidden = hidden,
                             .cont = cont[row],
                             .input = z[row],
                             .recurrent = recurrent.result[stream],
                             .constant = constant.From(stream).data,
                             .previous_c = c.From(row_of_c).data,
                             .gates = trajectory.is_kept ? z[row] : nullptr,
                             .c = c.From(row_of_c + (trajectory.is_kept ? streams : 0)).data,
                             .h = h[row]});
    }
  };

  constexpr Index kProductsInACycle = 12;
  constexpr Index kReadingAWeight = 2;
  const ProductGrid grid(
      streams, width, ThreadsFor((streams + kReadingAWeight) * hidden * width / kProductsInACycle));
  simd::Rows<const float> last_h{FloatsOf(trajectory.initial_h), hidden};
  for (Index t = 0; t < recurrence.steps(); last_h.data = h[t++ * streams]) {
    ForEachPart(grid.parts(), [&](Index part) {
      filters.MultiplyRows(last_h, grid.rows(part), grid.columns(part), recurrent);
    });
    ForEachRange(streams, 2 * gates, [&](IndexRange some) { advance(t, some); });
  }
}

}  // namespace caffe::ops
