// unseen_faults.hpp has the contract.

kernel void copy_unless_faulted(index_t count, global const int* faults, global const real* from,
                                index_t from_offset, global real* to, index_t to_offset) {
  const index_t i = get_global_id(0);
  if (i < count && !(faults && *faults != 0)) to[to_offset + i] = from[from_offset + i];
}
