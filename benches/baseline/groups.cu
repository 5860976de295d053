// Groups and joins by unsorted keys.
#include "common.cuh"

namespace {

// Open addressing with linear probing, half full. Unlike a library, it is told the number of keys and a key that never occurs.
struct alignas(16) Slot { u64 key, value; };
__device__ inline u64 home(u64 key) { return key * 0x9E3779B97F4A7C15 >> 32; }
__device__ inline Slot* claim(Slot* table, u64 mask, u64 key) {
  for (u64 at = home(key);; at++) {
    Slot* slot = table + (at & mask);
    u64 found = *(volatile u64*)&slot->key;
    if (!found) found = atomicCAS(&slot->key, 0, key);
    if (!found || found == key) return slot;
  }
}

__global__ void group_in_block(const u64* keys, const u64* values, u64 n, Slot* table, u64 mask) {
  extern __shared__ Slot local[];
  for (u32 i = threadIdx.x; i <= mask; i += blockDim.x) local[i] = {};
  __syncthreads();
  for (u64 i = u64(blockIdx.x) * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    atomicAdd(&claim(local, mask, keys[i])->value, values[i]);
  __syncthreads();
  for (u32 i = threadIdx.x; i <= mask; i += blockDim.x)
    if (local[i].key) atomicAdd(&claim(table, mask, local[i].key)->value, local[i].value);
}

struct IsUsed { __device__ bool operator()(const Slot& slot) const { return slot.key; } };

// It does not depend on the order of the groups.
template <class F> u64 total(u64 groups, F product) {
  counting_iterator<u64> j(0);
  return thrust::transform_reduce(gpu, j, j + groups, product, u64(0), cuda::std::plus<u64>{});
}

// The sums of the values of arg keys.
void group_sum_case(Case& c) {
  int n = c.n, *count = c.zeros<int>(1), processors;
  u64 groups = c.arg, slots = 2;
  u64* keys = c.make<u64>(n, [=] __device__(u64 i) { return splitmix64(splitmix64(i) % groups); });
  u64* values = c.make<u64>(n, [] __device__(u64 i) { return i % 1000; });
  u64 *sorted = c.zeros<u64>(n), *moved = c.zeros<u64>(n), *unique = c.zeros<u64>(n), *sums = c.zeros<u64>(n);
  auto sort = CUB_CALL(c, DeviceRadixSort::SortPairs, keys, sorted, values, moved, n);
  auto reduce = CUB_CALL(c, DeviceReduce::ReduceByKey, sorted, unique, moved, sums, count, cuda::std::plus<u64>{}, n);
  auto product = [=] __device__(u64 j) -> u64 { return unique[j] * sums[j]; };
  c.run("cub_sort", [&] { sort(), reduce(); }, [&] { return total(fetch(count), product); });

  while (slots < 2 * groups) slots *= 2;
  CHECK(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0));
  Slot *table = c.zeros<Slot>(slots), *out = c.zeros<Slot>(slots);
  auto pack = CUB_CALL(c, DeviceSelect::If, table, out, count, slots, IsUsed{});
  auto add = [=] __device__(u64 i) { atomicAdd(&claim(table, slots - 1, keys[i])->value, values[i]); };
  auto slot_product = [=] __device__(u64 j) -> u64 { return out[j].key * out[j].value; };
  auto work = [&] {
    CHECK(cudaMemsetAsync(table, 0, slots * sizeof(Slot)));
    if (slots <= 2048) group_in_block<<<processors * 4, 512, slots * sizeof(Slot)>>>(keys, values, n, table, slots - 1);
    else each(n, add);
    pack();
  };
  c.run("hand_hash", work, [&] { return total(fetch(count), slot_product); });
}

// Builds on arg unique keys, probes with keys of which half match, and sums the numbers of the matching rows.
void join_case(Case& c) {
  u64 n = c.n, rows = c.arg, slots = 2 * rows, *sum = c.zeros<u64>(1), *left = hashes<u64>(c, rows);
  u64* right = c.make<u64>(n, [=] __device__(u64 i) { return splitmix64(splitmix64(i) % (2 * rows)); });
  Slot* table = c.zeros<Slot>(slots);
  auto insert = [=] __device__(u64 i) { claim(table, slots - 1, left[i])->value = i; };
  auto look_up = [=] __device__(u64 key) -> u64 {
    for (u64 at = home(key);; at++) {
      Slot slot = table[at & (slots - 1)];
      if (slot.key == key || !slot.key) return slot.value;
    }
  };
  auto probe = CUB_CALL(c, DeviceReduce::TransformReduce, right, sum, n, cuda::std::plus<u64>{}, look_up, u64(0));
  auto work = [&] {
    CHECK(cudaMemsetAsync(table, 0, slots * sizeof(Slot)));
    each(rows, insert);
    probe();
  };
  c.run("hand_hash", work, [&] { return fetch(sum); });
}

const Cases CASES{
    {"group_same_1", group_sum_case, 1 << 27, 1},
    {"group_sum_16", group_sum_case, 1 << 27, 16},
    {"group_sum_1000", group_sum_case, 1 << 27, 1000},
    {"group_sum_100000", group_sum_case, 1 << 27, 100000},
    {"group_sum_1000000", group_sum_case, 1 << 27, 1000000},
    {"group_sum_33554432", group_sum_case, 1 << 27, 1 << 25},
    {"join_2p16", join_case, 1 << 27, 1 << 16},
    {"join_2p20", join_case, 1 << 27, 1 << 20},
    {"join_2p24", join_case, 1 << 27, 1 << 24},
};

}  // namespace
