// Sums the partial results of a split reduction and applies the epilogue.
//! types: float double half bfloat16
//! variant: WIDTH=4 ITEMS=64

#include "ops/conv/epilogue.clh"

// A group of ITEMS is a run of vectors (dimension 0) by `slices` interleaved shares of the splits.
kernel void finish_split_sum(index_t count, index_t splits, index_t slices, divisor_t channels,
                             global const real* partials, index_t partials_offset,
                             global store_t* result, index_t result_offset, index_t result_gap,
                             EPILOGUE_PARAMETERS) {
  local realv shares[ITEMS];
  const index_t position = get_global_id(0) * WIDTH;
  const index_t column = get_local_id(0), columns = get_local_size(0), slice = get_local_id(1);
  partials += partials_offset;

  realv sum = 0;
  if (position < count) {
    index_t split = slice;
    for (; split + 3 * slices < splits; split += 4 * slices) {
      const index_t at = split * count + position, step = slices * count;
      sum += (load_realv(partials, at) + load_realv(partials, at + step)) +
             (load_realv(partials, at + 2 * step) + load_realv(partials, at + 3 * step));
    }
    for (; split < splits; split += slices) sum += load_realv(partials, split * count + position);
  }
  shares[slice * columns + column] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (slice != 0 || position >= count) return;

  for (index_t other = 1; other < slices; ++other) sum += shares[other * columns + column];
  const epilogue_t epilogue = EPILOGUE;
  index_t row = position;
  const index_t channel = peel(&row, channels);
  storev(result, result_offset + position + row * result_gap,
         apply_epilogue(&epilogue, sum, channel, position));
}
