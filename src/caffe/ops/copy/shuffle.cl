// Shuffles the channels of up to four channels-last tensors into up to four others.
//! types: float double half bfloat16
//! variant: WIDTH=2 ROWS=4

#define MOST_PARTS 4

// The host's ShuffledPart.
typedef struct {
  index_t offset;
  index_t pitch;
  index_t start;  // Among all the channels: before the shuffle for a source, after it for a target.
  index_t channels;
} shuffled_part_t;

// The host's ShufflePlan.
typedef struct {
  shuffled_part_t from[MOST_PARTS];
  shuffled_part_t to[MOST_PARTS];
  divisor_t columns;  // The channels of all the targets.
  divisor_t groups;
  index_t group_channels;
  index_t rows;
} shuffle_plan_t;

// Takes target k if the column lies in it, then counts the column from the next one's start.
#define TRY_TARGET(k)                                \
  if (column >= 0 && column < plan.to[k].channels) { \
    target = to##k + plan.to[k].offset + column;     \
    target_pitch = plan.to[k].pitch;                 \
    channel = plan.to[k].start + column;             \
  }                                                  \
  column -= plan.to[k].channels

#define TRY_SOURCE(k)                                                         \
  if (origin >= plan.from[k].start && plan.from[k].channels > 0) {            \
    sources[i] = from##k + plan.from[k].offset + origin - plan.from[k].start; \
    pitches[i] = plan.from[k].pitch;                                          \
  }

// Each item moves WIDTH channels of ROWS pixels.
kernel void shuffle_channels(global const store_t* from0, global const store_t* from1,
                             global const store_t* from2, global const store_t* from3,
                             global store_t* to0, global store_t* to1, global store_t* to2,
                             global store_t* to3, shuffle_plan_t plan) {
  index_t row = get_global_id(0) * WIDTH;
  index_t column = peel(&row, plan.columns);
  row *= ROWS;
  if (row >= plan.rows) return;

  global store_t* target = to0;
  index_t target_pitch = 0, channel = 0;
  TRY_TARGET(0);
  TRY_TARGET(1);
  TRY_TARGET(2);
  TRY_TARGET(3);

  global const store_t* sources[WIDTH];
  index_t pitches[WIDTH];
  UNROLL
  for (int i = 0; i < WIDTH; ++i) {
    index_t origin = channel + i;
    const index_t group = peel(&origin, plan.groups);
    origin += group * plan.group_channels;
    sources[i] = from0, pitches[i] = 0;
    TRY_SOURCE(0) TRY_SOURCE(1) TRY_SOURCE(2) TRY_SOURCE(3)
  }

  split_t values[ROWS];
  UNROLL
  for (int r = 0; r < ROWS; ++r) {
    UNROLL
    for (int i = 0; i < WIDTH; ++i) {
      LANE(values[r], i) = load(sources[i], min(row + r, plan.rows - 1) * pitches[i]);
    }
  }
  UNROLL
  for (int r = 0; r < ROWS; ++r) {
    if (row + r < plan.rows) storev(target, (row + r) * target_pitch, values[r].all);
  }
}
