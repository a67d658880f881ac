// region_align.hpp has the contracts. Tensors are channels-last, and an item takes WIDTH channels.
//! types: float double half bfloat16
//! variant: WIDTH=2 MOST_SAMPLES=256

#define GROUP 64

// The host's RegionSampling.
#define CELLS 0
#define CORNERS 2

// The host's AlignedLayout.
typedef struct {
  divisor_t vectors;
  divisor_t width;
  divisor_t height;
  divisor_t columns;
  divisor_t rows;
  index_t regions;
  index_t sampling;
} aligned_layout_t;

// One axis of a region.
typedef struct {
  real start, cell;
  index_t samples, pixels;
  bool at_corners;
} ruler_t;

INLINE ruler_t ruler_of(global const real* place, aligned_layout_t at, int axis) {
  const ruler_t ruler = {place[1 + 3 * axis], place[2 + 3 * axis], (index_t)place[3 + 3 * axis],
                         axis == 0 ? at.height.value : at.width.value, at.sampling == CORNERS};
  return ruler;
}

// Where a sample lies among the pixels' centres; negative if it counts as 0.
INLINE real position_of(ruler_t ruler, index_t cell, index_t sample) {
  const real within = ruler.at_corners ? 0 : (sample + (real)0.5f) / ruler.samples;
  const real position = ruler.start + (cell + within) * ruler.cell;
  const real margin = ruler.at_corners ? 0.5f : 1, last = ruler.pixels - 1;
  return position < -margin || position > last + margin ? -1 : clamp(position, (real)0, last);
}

// A pixel's share in the mean of a cell's samples.
INLINE real share_of(ruler_t ruler, index_t cell, index_t pixel) {
  real sum = 0;
  for (index_t sample = 0; sample < ruler.samples; ++sample) {
    const real position = position_of(ruler, cell, sample);
    if (position >= 0) sum += fmax(1 - fabs(position - pixel), 0);
  }
  return sum / max(ruler.samples, 1);
}

// False only if no sample reads the pixel.
INLINE bool may_reach(ruler_t ruler, index_t cells, index_t pixel) {
  const real end = ruler.start + cells * ruler.cell;
  return pixel + 2 > fmin(ruler.start, end) && pixel - 2 < fmax(ruler.start, end);
}

kernel void place_samples(index_t count, index_t images, index_t sampling, index_t rows,
                          index_t columns, real scale, index_t samples, real padding,
                          global const real* regions, index_t regions_offset, global int* faults,
                          int no_image, global int* box_faults, int no_box, global real* places,
                          index_t places_offset) {
  const index_t region = get_global_id(0);
  if (region >= count) return;
  global const real* given = regions + regions_offset + 5 * region;
  global real* place = places + places_offset + 7 * region;
  const bool has_image = given[0] >= 0 && given[0] < images;
  if (!has_image) report_fault(faults, no_image, given[0]);
  place[0] = has_image ? trunc(given[0]) : 0;
  for (int axis = 0; axis < 2; ++axis) {
    const real low = given[2 - axis], high = given[4 - axis], margin = (high - low + 1) * padding;
    const real start = (low - margin) * scale - (sampling == CELLS ? 0 : (real)0.5f);
    real extent = (high + margin) * scale - (low - margin) * scale;
    if (sampling == CELLS && extent < 1) extent = 1;
    const real cell = extent / ((axis == 0 ? rows : columns) - (sampling == CORNERS));
    const real wanted = sampling == CORNERS ? (real)(extent > 0)
                        : samples > 0       ? (real)samples
                                            : fmax(ceil(cell), 0);
    const bool is_box = isfinite(start) && isfinite(cell) && wanted <= MOST_SAMPLES;
    if (!is_box) report_fault(box_faults, no_box, region);
    place[1 + 3 * axis] = start;
    place[2 + 3 * axis] = cell;
    place[3 + 3 * axis] = is_box ? wanted : 0;
  }
}

kernel void align_regions(index_t count, aligned_layout_t at, global const real* places,
                          index_t places_offset, global const store_t* x, index_t x_offset,
                          global store_t* y, index_t y_offset) {
  if (get_global_id(0) >= count) return;
  index_t region = get_global_id(0);
  const index_t channel = peel(&region, at.vectors) * WIDTH, channels = at.vectors.value * WIDTH;
  const index_t j = peel(&region, at.columns), i = peel(&region, at.rows);
  global const real* place = places + places_offset + 7 * region;
  const ruler_t down = ruler_of(place, at, 0), across = ruler_of(place, at, 1);
  const index_t row_length = across.pixels * channels;
  x += x_offset + (index_t)place[0] * down.pixels * row_length + channel;

  realv sum = 0;
  for (index_t s = 0; s < down.samples; ++s) {
    const real v = position_of(down, i, s);
    if (v < 0) continue;
    const index_t row = (index_t)v;
    global const store_t* upper = x + row * row_length;
    global const store_t* lower = x + min(row + 1, down.pixels - 1) * row_length;
    for (index_t t = 0; t < across.samples; ++t) {
      const real u = position_of(across, j, t);
      if (u < 0) continue;
      const index_t column = (index_t)u;
      const index_t left = column * channels, right = min(column + 1, across.pixels - 1) * channels;
      const real a = u - column, b = v - row;
      sum += (1 - b) * ((1 - a) * loadv(upper, left) + a * loadv(upper, right)) +
             b * ((1 - a) * loadv(lower, left) + a * loadv(lower, right));
    }
  }
  storev(y, y_offset + get_global_id(0) * WIDTH, sum / (real)max(down.samples * across.samples, 1));
}

// A work-group takes channels of one pixel. Its items first look for the regions near that pixel,
// GROUP at a time, and then gather from those in order, so that the sum repeats.
kernel GROUP_SIZE(GROUP, 1,
                  1) void align_regions_gradient(aligned_layout_t at, divisor_t groups_of_pixel,
                                                 global const real* places, index_t places_offset,
                                                 global const store_t* dy, index_t dy_offset,
                                                 global store_t* dx, index_t dx_offset) {
  local uint nearby[GROUP / 32];
  const index_t item = get_local_id(0);
  index_t pixel = get_group_id(0);
  const index_t vector = peel(&pixel, groups_of_pixel) * GROUP + item;
  index_t image = pixel;
  const index_t column = peel(&image, at.width), row = peel(&image, at.height);
  const bool has_channels = vector < at.vectors.value;
  places += places_offset;

  realv sum = 0;
  for (index_t first = 0; first < at.regions; first += GROUP) {
    if (item < GROUP / 32) nearby[item] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    global const real* own = places + 7 * min(first + item, at.regions - 1);
    if (first + item < at.regions && own[0] == image &&
        may_reach(ruler_of(own, at, 0), at.rows.value, row) &&
        may_reach(ruler_of(own, at, 1), at.columns.value, column)) {
      atomic_or(nearby + item / 32, 0x80000000u >> item % 32);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    for (int word = 0; has_channels && word < GROUP / 32; ++word) {
      for (uint bits = nearby[word]; bits != 0; bits ^= 0x80000000u >> clz(bits)) {
        const index_t region = first + 32 * word + clz(bits);
        const ruler_t down = ruler_of(places + 7 * region, at, 0);
        const ruler_t across = ruler_of(places + 7 * region, at, 1);
        for (index_t i = 0; i < at.rows.value; ++i) {
          const real of_row = share_of(down, i, row);
          for (index_t j = 0; of_row != 0 && j < at.columns.value; ++j) {
            const real share = of_row * share_of(across, j, column);
            const index_t cell = (region * at.rows.value + i) * at.columns.value + j;
            if (share != 0)
              sum += share * loadv(dy, dy_offset + (cell * at.vectors.value + vector) * WIDTH);
          }
        }
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (has_channels) storev(dx, dx_offset + (pixel * at.vectors.value + vector) * WIDTH, sum);
}
