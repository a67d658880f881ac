// Moves each element `step` places on within its run of `run`, where 0 <= step <= run.
kernel void roll(index_t count, index_t run, index_t step, global const real* from,
                 index_t from_offset, global real* to, index_t to_offset) {
  const index_t i = get_global_id(0);
  if (i >= count) return;
  to[to_offset + i] = from[from_offset + i - step + (i % run < step ? run : 0)];
}
