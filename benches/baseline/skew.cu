// Scatters and histograms into many bins, popular indices, and the best of many items.
#include "common.cuh"

#include <cub/device/device_topk.cuh>
#include <cuda/execution>

namespace {

// One atomic for each item, into bins that are zeroed inside the timing.
template <bool ZIPF> void skewed_case(Case& c) {
  u64 n = c.n, bins = c.arg;
  u32* at = c.make<u32>(n, [=] __device__(u64 i) {
    u64 first = splitmix64(i), second = splitmix64(n + i), octave = 1ull << first % 20;
    return ZIPF ? (octave + second % octave) * 7919 % bins : first % 10 ? second % bins : bins - 1;
  });
  u32 *values = c.make<u32>(n, [] __device__(u64 i) { return i % 7; }), *out = c.zeros<u32>(bins);
  auto add = [=] __device__(u64 i) { atomicAdd(out + at[i], values[i]); };
  c.run("hand", [&] { CHECK(cudaMemsetAsync(out, 0, bins * sizeof(u32))), each(n, add); },
        [&] { return checksum(out, bins); });
}

u32* even_indices(Case& c, u64 bins) {
  return c.make<u32>(c.n, [=] __device__(u64 i) { return splitmix64(i) % bins; });
}

// The values are small whole numbers, so every order of summing gives the same bits.
void scatter_add_case(Case& c) {
  u64 bins = c.arg;
  u32* at = even_indices(c, bins);
  float *values = c.make<float>(c.n, [] __device__(u64 i) { return 1 + i % 7; }), *out = c.zeros<float>(bins);
  auto add = [=] __device__(u64 i) { atomicAdd(out + at[i], values[i]); };
  c.restore = [=] { CHECK(cudaMemsetAsync(out, 0, bins * sizeof(float))); };
  c.run("hand", [&] { each(c.n, add); }, [&] { return checksum(out, bins); });
}

void many_counts_case(Case& c) {
  u64 bins = c.arg;
  u32 *at = even_indices(c, bins), *counts = c.zeros<u32>(bins);
  auto count = [=] __device__(u64 i) { atomicAdd(counts + at[i], 1); };
  c.run("hand", [&] { CHECK(cudaMemsetAsync(counts, 0, bins * sizeof(u32))), each(c.n, count); },
        [&] { return checksum(counts, bins); });
}

// One item in ONE_IN is not zero. An easier job than impel's: no order, and any of equal items.
template <int ONE_IN> void top_case(Case& c) {
  namespace ex = cuda::execution;
  int n = c.n, k = c.arg;
  float* in = c.make<float>(n, [=] __device__(u64 i) { return splitmix64(n + i) % ONE_IN ? 0 : unit_f32(i); });
  float* out = c.zeros<float>(k);
  auto env = ex::require(ex::determinism::not_guaranteed, ex::output_ordering::unsorted);
  u32* bits = reinterpret_cast<u32*>(out);
  c.run("cub_unsorted", CUB_CALL(c, DeviceTopK::MaxKeys, in, out, n, k, env),
        [&] { return thrust::reduce(gpu, bits, bits + k, u64(0)); });
}

const Cases CASES{
    {"scatter_zipf", skewed_case<true>, 1 << 24, 1000000},
    {"scatter_hot", skewed_case<false>, 1 << 24, 200000},
    {"scatter_add_2p12", scatter_add_case, 1 << 27, 1 << 12},
    {"scatter_add_2p20", scatter_add_case, 1 << 27, 1 << 20},
    {"scatter_add_2p24", scatter_add_case, 1 << 27, 1 << 24},
    {"histogram_2p12", many_counts_case, 1 << 27, 1 << 12},
    {"histogram_2p20", many_counts_case, 1 << 27, 1 << 20},
    {"histogram_2p24", many_counts_case, 1 << 27, 1 << 24},
    {"top_10", top_case<1>, 1 << 28, 10},
    {"top_1024", top_case<1>, 1 << 28, 1024},
    {"top_1000000", top_case<1>, 1 << 28, 1000000},
    {"top_ties", top_case<10000>, 1 << 28, 100},
};

}  // namespace
