//! types: float double half bfloat16
//! variant: WIDTH=2

// The host's Merge.
#define MERGE_ADD 1
#define MERGE_MULTIPLY 2
#define MERGE_MAX 3
#define MERGE_MIN 4

// The host's Picks. The steps are those of the indices.
typedef struct {
  index_t outer;
  index_t rows;
  index_t picks;
  index_t inner;
  index_t outer_step;
  index_t pick_step;
  index_t inner_step;
} picks_t;

// Where element (o, p, i) of the part lies in the whole, or -1 after a fault.
INLINE index_t place_of(picks_t picks, global const real* indices, index_t o, index_t p, index_t i,
                        global int* faults, int site) {
  const real index = indices[o * picks.outer_step + p * picks.pick_step + i * picks.inner_step];
  if (!(index >= -picks.rows && index < picks.rows)) {
    report_fault(faults, site, index);
    return -1;
  }
  const index_t row = (index_t)index;
  return (o * picks.rows + row + (row < 0 ? picks.rows : 0)) * picks.inner + i;
}

// An item takes WIDTH elements, which have one index.
kernel void take(picks_t picks, global int* faults, int site, global const store_t* whole,
                 index_t whole_offset, global const real* indices, index_t indices_offset,
                 global store_t* part, index_t part_offset) {
  if (get_global_id(0) >= picks.outer * picks.picks * picks.inner / WIDTH) return;
  const index_t element = get_global_id(0) * WIDTH, row = element / picks.inner;
  const index_t place = place_of(picks, indices + indices_offset, row / picks.picks,
                                 row % picks.picks, element % picks.inner, faults, site);
  *(global packed_t*)(part + part_offset + element) =
      place < 0 ? (packed_t)0 : load_packed(whole, whole_offset + place);
}

// Where each element of the part lies in the whole.
kernel void number_places(picks_t picks, global int* faults, int site, global const real* indices,
                          index_t indices_offset, global real* places, index_t places_offset) {
  const index_t element = get_global_id(0), row = element / picks.inner;
  if (row >= picks.outer * picks.picks) return;
  places[places_offset + element] =
      place_of(picks, indices + indices_offset, row / picks.picks, row % picks.picks,
               element % picks.inner, faults, site);
}

// An item takes all the picks of one (o, i), so that repeated indices merge in order.
kernel void scatter(picks_t picks, global int* faults, int site, index_t merge,
                    global const store_t* part, index_t part_offset, global const real* indices,
                    index_t indices_offset, global store_t* whole, index_t whole_offset) {
  const index_t o = get_global_id(0) / picks.inner, i = get_global_id(0) % picks.inner;
  if (o >= picks.outer) return;
  whole += whole_offset;
  for (index_t p = 0; p < picks.picks; ++p) {
    const index_t place = place_of(picks, indices + indices_offset, o, p, i, faults, site);
    if (place < 0) continue;
    const real old = load(whole, place);
    real value = load(part + part_offset, (o * picks.picks + p) * picks.inner + i);
    if (merge == MERGE_ADD) value += old;
    if (merge == MERGE_MULTIPLY) value *= old;
    if (merge == MERGE_MAX) value = old < value ? value : old;
    if (merge == MERGE_MIN) value = value < old ? value : old;
    store(whole, place, value);
  }
}
