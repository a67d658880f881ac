// Attention by tiles of queries and keys. A group owns one tile of positions and STRIP columns of
// a result, and walks over the tiles of the other kind, so no two groups add to one sum.
//! types: float double half bfloat16
//! variant: STRIP=32
#define SIDE 8
#include "ops/attention/sizes.clh"
#include "ops/gemm/tile_product.clh"

#define STRIP_SHARE (STRIP / SIDE)
#define STAGED_ROWS 16
#define FOR_MY_RESULTS(i, j)             \
  UNROLL                                 \
  for (int i = 0; i < SHARE; ++i) UNROLL \
  for (int j = 0; j < STRIP_SHARE; ++j)

#define MY_HEAD \
  head_of_group(sizes, scale, q + q_offset, k + k_offset, v + v_offset, mask, mask_offset)

typedef struct {
  sizes_t sizes;
  real scale;
  global const store_t* q;
  global const store_t* k;
  global const store_t* v;
  global const real* mask;
  index_t entry;
  index_t number;
  // The group's first position and first column.
  index_t first;
  index_t column;
} head_t;

INLINE head_t head_of_group(sizes_t sizes, real scale, global const store_t* q,
                            global const store_t* k, global const store_t* v,
                            global const real* mask, index_t mask_offset) {
  const index_t group = get_group_id(0), tile = group / sizes.strips, which = tile / sizes.tiles;
  const index_t entry = which / sizes.heads, number = which % sizes.heads;
  if (mask) mask += mask_offset + entry * sizes.mask_steps[0] + number * sizes.mask_steps[1];
  const head_t head = {sizes,
                       scale,
                       q,
                       k,
                       v,
                       mask,
                       entry,
                       number,
                       tile % sizes.tiles * TILE,
                       group % sizes.strips * STRIP};
  return head;
}

// The row of a position in a tensor of batch x length x heads rows.
INLINE index_t row_of(const head_t* head, index_t length, index_t position) {
  return (head->entry * length + position) * head->sizes.heads + head->number;
}

INLINE index_t place_of(const head_t* head, steps_t steps, index_t position) {
  return head->entry * steps.entry + position * steps.position + head->number * steps.head;
}

INLINE factor_t tile_of(const head_t* head, global const store_t* tensor, steps_t steps,
                        index_t length, index_t first) {
  const factor_t tile = {tensor + place_of(head, steps, first), length - first, steps.position, 1};
  return tile;
}

INLINE factor_t queries_from(const head_t* head, index_t first) {
  return tile_of(head, head->q, head->sizes.q, head->sizes.queries, first);
}
INLINE factor_t keys_from(const head_t* head, index_t first) {
  return tile_of(head, head->k, head->sizes.k, head->sizes.keys, first);
}
INLINE factor_t values_from(const head_t* head, index_t first) {
  return tile_of(head, head->v, head->sizes.v, head->sizes.keys, first);
}

// The keys that the group's tile of queries sees.
INLINE index_t keys_seen(const head_t* head) {
  return head->sizes.is_causal ? min(head->sizes.keys, head->first + TILE) : head->sizes.keys;
}

// A key that is not seen, or not there, scores minus infinity.
INLINE void score(const head_t* head, index_t first_query, index_t first_key, local real* scratch,
                  real scores[SHARE][SHARE]) {
  const sizes_t sizes = head->sizes;
  multiply_tiles(queries_from(head, first_query), keys_from(head, first_key), sizes.width, scratch,
                 scores);
  FOR_MY_SUMS (i, j) {
    const index_t query = first_query + my_row(i), key = first_key + my_column(j);
    const bool sees =
        query < sizes.queries && key < sizes.keys && !(sizes.is_causal && key > query);
    const index_t in_mask = query * sizes.mask_steps[2] + key * sizes.mask_steps[3];
    scores[i][j] =
        sees ? scores[i][j] * head->scale + (head->mask ? head->mask[in_mask] : 0) : -INFINITY;
  }
}

// results += the tile `weights`, or its transpose, times the group's strip of `rows`.
INLINE void add_weighted(const head_t* head, real weights[SHARE][SHARE], bool transposes,
                         factor_t rows, index_t width, local real* square, local real* scratch,
                         real results[SHARE][STRIP_SHARE]) {
  barrier(CLK_LOCAL_MEM_FENCE);
  FOR_MY_SUMS (i, j) {
    square[transposes ? my_row(i) * PITCH + my_column(j) : my_column(j) * PITCH + my_row(i)] =
        weights[i][j];
  }
  for (int first = 0; first < TILE; first += STAGED_ROWS) {
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = get_local_id(0); i < STAGED_ROWS * STRIP; i += ITEMS) {
      const index_t row = first + i / STRIP, column = head->column + i % STRIP;
      scratch[i] =
          row < rows.lines && column < width ? load(rows.data, row * rows.line_step + column) : 0;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int row = 0; row < STAGED_ROWS; ++row) {
      FOR_MY_RESULTS (i, j) {
        results[i][j] +=
            square[(first + row) * PITCH + my_row(i)] * scratch[row * STRIP + my_column(j)];
      }
    }
  }
}

INLINE void store_results(const head_t* head, real results[SHARE][STRIP_SHARE], real factor,
                          index_t length, index_t width, global store_t* tensor, steps_t steps) {
  FOR_MY_RESULTS (i, j) {
    const index_t position = head->first + my_row(i), column = head->column + my_column(j);
    if (position < length && column < width) {
      store(tensor, place_of(head, steps, position) + column, results[i][j] * factor);
    }
  }
}

// Replaces each item's values with the maxima, or the sums, of all those in the same rows.
INLINE void combine_rows(real values[SHARE], bool adds, local real* square) {
  barrier(CLK_LOCAL_MEM_FENCE);
  UNROLL
  for (int i = 0; i < SHARE; ++i) square[my_row(i) * PITCH + my_column(0)] = values[i];
  barrier(CLK_LOCAL_MEM_FENCE);
  UNROLL
  for (int i = 0; i < SHARE; ++i) {
    local const real* const row = square + my_row(i) * PITCH;
    values[i] = row[0];
    for (int j = 1; j < SIDE; ++j) values[i] = adds ? values[i] + row[j] : fmax(values[i], row[j]);
  }
}

INLINE real shift_for(real largest) { return largest == -INFINITY ? 0 : largest; }

kernel GROUP_SIZE(ITEMS, 1, 1) void attend(ATTENTION_PARAMETERS, global real* normalizers,
                                           index_t normalizers_offset, global store_t* y,
                                           index_t y_offset) {
  local real scratch[PRODUCT_SCRATCH], square[TILE * PITCH];
  const head_t head = MY_HEAD;
  real results[SHARE][STRIP_SHARE] = {{0}}, sums[SHARE] = {0}, largest[SHARE];
  for (int i = 0; i < SHARE; ++i) largest[i] = -INFINITY;

  for (index_t key = 0; key < keys_seen(&head); key += TILE) {
    real weights[SHARE][SHARE], newest[SHARE], shrink[SHARE];
    score(&head, head.first, key, scratch, weights);
    FOR_MY_SUMS (i, j) newest[i] = fmax(j == 0 ? largest[i] : newest[i], weights[i][j]);
    combine_rows(newest, false, square);
    UNROLL
    for (int i = 0; i < SHARE; ++i) {
      shrink[i] = exp(largest[i] - shift_for(newest[i]));
      largest[i] = newest[i];
      sums[i] *= shrink[i];
    }
    FOR_MY_SUMS (i, j) sums[i] += weights[i][j] = exp(weights[i][j] - shift_for(largest[i]));
    FOR_MY_RESULTS (i, j) results[i][j] *= shrink[i];
    add_weighted(&head, weights, false, values_from(&head, key), sizes.value_width, square, scratch,
                 results);
  }

  combine_rows(sums, true, square);
  UNROLL
  for (int i = 0; i < SHARE; ++i) {
    sums[i] = sums[i] == 0 ? 0 : 1 / sums[i];
    const index_t query = head.first + my_row(i);
    if (query >= sizes.queries || head.column + my_column(0) > 0) continue;
    global real* const pair =
        normalizers + normalizers_offset + 2 * row_of(&head, sizes.queries, query);
    pair[0] = shift_for(largest[i]);
    pair[1] = sums[i];
  }
  FOR_MY_RESULTS (i, j) results[i][j] *= sums[i];
  store_results(&head, results, 1, sizes.queries, sizes.value_width, y + y_offset, sizes.y);
}

#define GRADIENT_PARAMETERS                                                         \
  ATTENTION_PARAMETERS, global const real *normalizers, index_t normalizers_offset, \
      global const store_t *dy, index_t dy_offset, global real *deltas, index_t deltas_offset

INLINE index_t row_of_query(const head_t* head, index_t query) {
  return row_of(head, head->sizes.queries, min(query, head->sizes.queries - 1));
}

// Works out a tile's weights again, and the gradients of its scores. `deltas` are of the item's
// rows.
INLINE void score_gradient(const head_t* head, index_t first_query, index_t first_key,
                           global const real* normalizers, factor_t dy, const real deltas[SHARE],
                           local real* scratch, real weights[SHARE][SHARE],
                           real slopes[SHARE][SHARE]) {
  score(head, first_query, first_key, scratch, weights);
  multiply_tiles(dy, values_from(head, first_key), head->sizes.value_width, scratch, slopes);
  FOR_MY_SUMS (i, j) {
    const index_t row = row_of_query(head, first_query + my_row(i));
    weights[i][j] = exp(weights[i][j] - normalizers[2 * row]) * normalizers[2 * row + 1];
    slopes[i][j] = weights[i][j] * (slopes[i][j] - deltas[i]);
  }
}

// For each of the item's queries, the mean gradient of its weights, under those weights. That is
// the sum of dy * y, but a y of 16 bits is too coarse: where one weight is near 1, nearly all
// cancels.
INLINE void find_deltas(const head_t* head, global const real* normalizers, factor_t y, factor_t dy,
                        local real* scratch, local real* square, real deltas[SHARE]) {
  UNROLL
  for (int i = 0; i < SHARE; ++i) deltas[i] = 0;
#if STORE_BYTES == 2
  const real zeros[SHARE] = {0};
  for (index_t key = 0; key < keys_seen(head); key += TILE) {
    real weights[SHARE][SHARE], slopes[SHARE][SHARE];
    score_gradient(head, head->first, key, normalizers, dy, zeros, scratch, weights, slopes);
    FOR_MY_SUMS (i, j) deltas[i] += slopes[i][j];
  }
#else
  for (index_t column = my_column(0); column < head->sizes.value_width; column += SIDE) {
    UNROLL
    for (int i = 0; i < SHARE; ++i) {
      const index_t at = min(my_row(i), y.lines - 1) * y.line_step + column;
      deltas[i] += load(y.data, at) * load(dy.data, at);
    }
  }
#endif
  combine_rows(deltas, true, square);
}

// It leaves the `deltas` for key_value_gradient.
kernel GROUP_SIZE(ITEMS, 1, 1) void query_gradient(GRADIENT_PARAMETERS, global const store_t* y,
                                                   index_t y_offset, global store_t* dq,
                                                   index_t dq_offset, global real* dscores,
                                                   index_t dscores_offset) {
  local real scratch[PRODUCT_SCRATCH], square[TILE * PITCH];
  const head_t head = MY_HEAD;
  const factor_t my_dy = tile_of(&head, dy + dy_offset, sizes.y, sizes.queries, head.first);
  const index_t first_row = (head.entry * sizes.heads + head.number) * sizes.queries + head.first;
  real own_deltas[SHARE];
  find_deltas(&head, normalizers + normalizers_offset,
              tile_of(&head, y + y_offset, sizes.y, sizes.queries, head.first), my_dy, scratch,
              square, own_deltas);
  UNROLL
  for (int i = 0; i < SHARE; ++i) {
    if (head.column + my_column(0) > 0 || my_row(i) >= my_dy.lines) continue;
    deltas[deltas_offset + row_of_query(&head, head.first + my_row(i))] = own_deltas[i];
  }
  real results[SHARE][STRIP_SHARE] = {{0}};
  for (index_t key = 0; key < (dscores ? sizes.keys : keys_seen(&head)); key += TILE) {
    real weights[SHARE][SHARE], slopes[SHARE][SHARE];
    score_gradient(&head, head.first, key, normalizers + normalizers_offset, my_dy, own_deltas,
                   scratch, weights, slopes);
    FOR_MY_SUMS (i, j) {
      const index_t column = key + my_column(j);
      if (dscores && head.column == 0 && my_row(i) < my_dy.lines && column < sizes.keys) {
        dscores[dscores_offset + (first_row + my_row(i)) * sizes.keys + column] = slopes[i][j];
      }
    }
    add_weighted(&head, slopes, false, keys_from(&head, key), sizes.width, square, scratch,
                 results);
  }
  store_results(&head, results, scale, sizes.queries, sizes.width, dq + dq_offset, sizes.dq);
}

kernel GROUP_SIZE(ITEMS, 1, 1) void key_value_gradient(GRADIENT_PARAMETERS, global store_t* dk,
                                                       index_t dk_offset, global store_t* dv,
                                                       index_t dv_offset) {
  local real scratch[PRODUCT_SCRATCH], square[TILE * PITCH];
  const head_t head = MY_HEAD;
  real of_keys[SHARE][STRIP_SHARE] = {{0}}, of_values[SHARE][STRIP_SHARE] = {{0}};
  for (index_t query = sizes.is_causal ? head.first : 0; query < sizes.queries; query += TILE) {
    const factor_t its_dy = tile_of(&head, dy + dy_offset, sizes.y, sizes.queries, query);
    real weights[SHARE][SHARE], slopes[SHARE][SHARE];
    real its_deltas[SHARE];
    UNROLL
    for (int i = 0; i < SHARE; ++i)
      its_deltas[i] = deltas[deltas_offset + row_of_query(&head, query + my_row(i))];
    score_gradient(&head, query, head.first, normalizers + normalizers_offset, its_dy, its_deltas,
                   scratch, weights, slopes);
    add_weighted(&head, weights, true, its_dy, sizes.value_width, square, scratch, of_values);
    add_weighted(&head, slopes, true, queries_from(&head, query), sizes.width, square, scratch,
                 of_keys);
  }
  store_results(&head, of_keys, scale, sizes.keys, sizes.width, dk + dk_offset, sizes.dk);
  store_results(&head, of_values, 1, sizes.keys, sizes.value_width, dv + dv_offset, sizes.dv);
}
