// The small steps between passes: from sums or stored statistics to per-channel operands.
//! variant: GROUP=64

// A group adds up the parts of this many channels: 32 bytes of each.
#define STRIP 8
#define LINES (GROUP / STRIP)

typedef PASTE(REAL_NAME, 2) sums_t;

INLINE index_t strip_channel(void) { return get_group_id(0) * STRIP + get_local_id(0) % STRIP; }

// Whether this item gets its channel's totals from sum_parts.
INLINE bool owns_channel(index_t channels) {
  return get_local_id(0) < STRIP && strip_channel() < channels;
}

// Adds up partials[parts][count][channels], where count is 1 or 2. Every item must call it.
INLINE sums_t sum_parts(global const real* partials, index_t parts, index_t count, index_t channels,
                        local sums_t* shares) {
  enum { kInFlight = 8 };
  const index_t item = get_local_id(0), channel = min(strip_channel(), channels - 1);
  sums_t sums = 0;
  for (index_t first = item / STRIP; first < parts; first += kInFlight * LINES) {
    sums_t loaded[kInFlight];
    UNROLL
    for (int i = 0; i < kInFlight; ++i) {
      const index_t part = first + i * LINES,
                    at = min(part, parts - 1) * count * channels + channel;
      loaded[i] = (sums_t)(partials[at], partials[at + (count - 1) * channels]);
    }
    UNROLL
    for (int i = 0; i < kInFlight; ++i) sums += first + i * LINES < parts ? loaded[i] : (sums_t)0;
  }
  shares[item] = sums;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (item < STRIP) {
    UNROLL
    for (int line = 1; line < LINES; ++line) sums += shares[line * STRIP + item];
  }
  return sums;
}

// An entry of an optional operand. Kernels read these first, so that all their loads overlap.
INLINE real entry(global const real* operand, index_t at, bool wanted, real otherwise) {
  return wanted && operand ? operand[at] : otherwise;
}

// From moments about `pivots` to a batch's transform and the next running statistics.
// Without `inverse_stds`, the transform only centres.
kernel GROUP_SIZE(GROUP, 1, 1) void finish_statistics(
    index_t channels, index_t parts, global const real* partials, index_t partials_offset,
    global const real* pivots, index_t pivots_offset, real size, real variance_epsilon,
    real deviation_epsilon, global const real* gammas, index_t gammas_offset,
    global const real* offsets, index_t offsets_offset, real decay, global real* mean_sums,
    index_t mean_sums_offset, global real* variance_sums, index_t variance_sums_offset,
    global real* weight, index_t weight_offset, global real* scales, index_t scales_offset,
    global real* means, index_t means_offset, global real* inverse_stds,
    index_t inverse_stds_offset) {
  local sums_t shares[GROUP];
  const index_t c = strip_channel();
  const bool owner = owns_channel(channels);
  const real pivot = entry(pivots, pivots_offset + c, owner, 0);
  const real gamma = entry(gammas, gammas_offset + c, owner, 1);
  const real offset = entry(offsets, offsets_offset + c, owner, 0);
  const real mean_sum = entry(mean_sums, mean_sums_offset + c, owner, 0);
  const real variance_sum = entry(variance_sums, variance_sums_offset + c, owner, 0);
  const real old_weight = entry(weight, weight_offset, owner && c == 0, 0);
  const sums_t moments = sum_parts(partials + partials_offset, parts, 2, channels, shares) / size;
  if (!owner) return;

  const real mean = pivot + moments.x, difference = moments.y - moments.x * moments.x;
  const real variance = difference < 0 ? 0 : difference;
  const real inverse_std =
      inverse_stds ? 1 / (sqrt(variance + variance_epsilon) + deviation_epsilon) : 1;
  scales[scales_offset + c] = gamma * inverse_std;
  means[means_offset + c] = mean;
  if (inverse_stds) inverse_stds[inverse_stds_offset + c] = inverse_std;
  if (!weight) return;

  const real unbiased = size > 1 ? variance * size / (size - 1) : variance;
  mean_sums[mean_sums_offset + c] = decay * mean_sum + (mean + offset);
  variance_sums[variance_sums_offset + c] = decay * variance_sum + unbiased;
  if (c == 0) weight[weight_offset] = decay * old_weight + 1;
}

// `operands` gets every channel's scale, then the shifts, the means and the inverse deviations.
kernel void transform_from_running(index_t channels, global const real* mean_sums,
                                   index_t mean_sums_offset, global const real* variance_sums,
                                   index_t variance_sums_offset, global const real* weight,
                                   index_t weight_offset, real epsilon, global const real* gammas,
                                   index_t gammas_offset, global const real* betas,
                                   index_t betas_offset, global const real* offsets,
                                   index_t offsets_offset, global real* operands,
                                   index_t operands_offset) {
  const index_t c = get_global_id(0);
  if (c >= channels) return;
  real mean = -entry(offsets, offsets_offset + c, true, 0), inverse_std = 1;
  if (weight) {
    const real factor = weight[weight_offset] == 0 ? 0 : 1 / weight[weight_offset];
    mean += factor * mean_sums[mean_sums_offset + c];
    inverse_std = 1 / sqrt(factor * variance_sums[variance_sums_offset + c] + epsilon);
  }
  const real scale = entry(gammas, gammas_offset + c, true, 1) * inverse_std;
  operands += operands_offset + c;
  operands[0] = scale;
  operands[channels] = entry(betas, betas_offset + c, true, 0) - mean * scale;
  operands[2 * channels] = mean;
  operands[3 * channels] = inverse_std;
}

// From channel_gradient's sums to the parameters' gradients and, for batch statistics, to the
// `corrections` of its second pass.
kernel GROUP_SIZE(GROUP, 1, 1) void finish_gradient(
    index_t channels, index_t parts, index_t count, global const real* partials,
    index_t partials_offset, real size, global const real* scales, index_t scales_offset,
    global const real* inverse_stds, index_t inverse_stds_offset, index_t from_batch,
    global real* dgamma, index_t dgamma_offset, index_t add_dgamma, global real* dbeta,
    index_t dbeta_offset, index_t add_dbeta, global real* doffset, index_t doffset_offset,
    index_t add_doffset, global real* corrections, index_t corrections_offset) {
  local sums_t shares[GROUP];
  const index_t c = strip_channel();
  const bool owner = owns_channel(channels);
  const real scale = entry(scales, scales_offset + c, owner, 1);
  const real inverse_std = entry(inverse_stds, inverse_stds_offset + c, owner, 1);
  const real old_dgamma = entry(dgamma, dgamma_offset + c, owner && add_dgamma, 0);
  const real old_dbeta = entry(dbeta, dbeta_offset + c, owner && add_dbeta, 0);
  const real old_doffset = entry(doffset, doffset_offset + c, owner && add_doffset, 0);
  const sums_t sums = sum_parts(partials + partials_offset, parts, count, channels, shares);
  if (!owner) return;

  if (dgamma) dgamma[dgamma_offset + c] = old_dgamma + sums.y * inverse_std;
  if (dbeta) dbeta[dbeta_offset + c] = old_dbeta + sums.x;
  if (doffset) doffset[doffset_offset + c] = old_doffset + (from_batch ? 0 : scale * sums.x);
  if (!corrections) return;
  corrections += corrections_offset + c;
  corrections[0] = inverse_stds ? -scale * inverse_std * (inverse_std * sums.y) / size : 0;
  corrections[channels] = -scale * sums.x / size;
}
