// The L2 norm of all gradients, and what follows from it: clipping and the loss scale.
//! variant: WIDTH=2 GROUP=64

#include "ops/update/array_sum.clh"
#include "ops/update/tile.clh"

// One sum for each tile, of the gradients as they would be without the loss scale.
kernel GROUP_SIZE(GROUP, 1, 1) void sum_squared_gradients(
    global const int* tiles, index_t tiles_offset, global const real* gradients,
    index_t gradients_offset, global const real* loss_scale, index_t loss_scale_offset,
    global real* sums, index_t sums_offset) {
  local real scratch[GROUP];
  const tile_t tile = tile_of_group(tiles + tiles_offset);
  const real unscale = loss_scale ? 1 / loss_scale[loss_scale_offset] : 1;
  real sum = 0;
  for (index_t i = get_local_id(0) * WIDTH; i < tile.count; i += GROUP * WIDTH) {
    split_t g;
    g.all = unscale * load_realv(gradients, gradients_offset + tile.offset + i);
    UNROLL
    for (int lane = 0; lane < WIDTH; ++lane) {
      if (i + lane < tile.count) sum += LANE(g, lane) * LANE(g, lane);
    }
  }
  sum = group_sum(sum, scratch);
  if (get_local_id(0) == 0) sums[sums_offset + get_group_id(0)] = sum;
}

// Runs as one work-group.
kernel GROUP_SIZE(GROUP, 1, 1) void judge_gradients(
    index_t count, global const real* sums, index_t sums_offset, real max_norm,
    global real* loss_scale, index_t loss_scale_offset, real min_scale, real max_scale,
    real patience, global int* faults, int site, global real* verdict, index_t verdict_offset) {
  local real scratch[GROUP];
  const real norm = sqrt(sum_of_array(count, sums + sums_offset, scratch));
  if (get_local_id(0) != 0) return;

  real factor = max_norm >= 0 && norm > max_norm ? max_norm / norm : 1;
  if (loss_scale) {
    global real* scale = loss_scale + loss_scale_offset;
    global real* steps = scale + 1;
    factor /= *scale;
    if (*faults != 0) {
      if (!isfinite(norm)) factor = -1;
    } else if (!isfinite(norm)) {
      if (*scale <= min_scale) report_fault(faults, site, *scale);
      factor = -1;
      *scale = fmax(*scale / 2, min_scale);
      *steps = 0;
    } else if ((*steps += 1) >= patience) {
      *scale = fmin(2 * *scale, max_scale);
      *steps = 0;
    }
  }
  verdict[verdict_offset] = factor;
}
