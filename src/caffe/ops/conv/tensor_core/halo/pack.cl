// Writes the weights as image.cl wants them in local memory, so that a step is one plain copy:
// [group][tile of columns][tap along z][block][step][column][chunk, swizzled].
// With BACKWARD, filters and channels trade places and the taps are reversed; under a stride each
// pixel of a row's box has columns of its own, with the taps that reach it.
//! types: half bfloat16
//! variant: BACKWARD=1

#include "ops/conv/tensor_core/halo/columns.clh"
#include "ops/conv/tensor_core/weight_map.clh"

#define CHUNK 8

typedef struct {
  int filter_taps;
  divisor_t taps, box;
} packed_axis_t;

// The host's HaloPacking. Channel counts are those of one group.
typedef struct {
  packed_axis_t z, y, x;
  int chunks;
  int filters, columns;
  int width;  // Of the vectors in which the result is stored.
  divisor_t channels, tile_columns, steps, blocks, block_chunks, column_tiles;
} packing_t;

// The filter's tap along an axis for the next coordinates of `tap` and `place`, or -1.
INLINE int reversed_tap(packed_axis_t axis, index_t* tap, index_t* place) {
  const int along =
      (axis.taps.value - 1 - peel(tap, axis.taps)) * axis.box.value + peel(place, axis.box);
  return along < axis.filter_taps ? along : -1;
}

INLINE uint4 gather_reversed(const packing_t* p, const weight_map_t* map,
                             global const store_t* weights, int group, int filter, index_t tap,
                             index_t column) {
  const int channel = peel(&column, p->channels), x = reversed_tap(p->x, &tap, &column);
  const int y = reversed_tap(p->y, &tap, &column), z = reversed_tap(p->z, &tap, &column);
  if ((x | y | z) < 0) return 0;
  tap = (z * p->y.filter_taps + y) * p->x.filter_taps + x;
  union {
    uint4 all;
    store_t element[CHUNK];
  } chunk;
  UNROLL
  for (int i = 0; i < CHUNK; ++i) {
    const int at = original_weight(map, group * p->filters + filter + i, tap, channel);
    chunk.element[i] = filter + i < p->filters && at >= 0 ? weights[at] : 0;
  }
  return chunk.all;
}

kernel void pack_halo_weights(packing_t p, weight_map_t map, global const store_t* from,
                              index_t from_offset, global store_t* to, index_t to_offset) {
  const index_t id = get_global_id(0);
  if (id >= p.chunks) return;
  index_t group = id / 8;
  const int row = peel(&group, p.tile_columns);
  index_t tap = peel(&group, p.steps) * 8 + ((id ^ row) & 7);
  const int block = peel(&group, p.blocks), tap_z = peel(&group, p.z.taps);
  const int column =
      peel(&group, p.column_tiles) * p.tile_columns.value + channel_of_column(row, p.width);
  const int depth = (block * p.block_chunks.value + peel(&tap, p.block_chunks)) * CHUNK;

  const int plane_taps = p.y.taps.value * p.x.taps.value;
  uint4 chunk = 0;
  if (tap < plane_taps && column < p.columns) {
    tap += tap_z * plane_taps;
    from += from_offset;
    chunk = BACKWARD ? gather_reversed(&p, &map, from, group, depth, tap, column)
                     : gather_weights(&map, from, group * p.filters + column, tap, depth);
  }
  ((global uint4*)(to + to_offset))[id] = chunk;
}
