// Jobs on each row of a matrix. The number in a name is the width, which is also the case's arg.
#include "common.cuh"

#include <cub/device/device_batched_topk.cuh>
#include <cuda/argument>
#include <cuda/execution>

namespace {

// Leaves only whole rows in c.n, and returns how many.
int whole_rows(Case& c) {
  int rows = c.n / c.arg;
  c.n = i64(rows) * c.arg;
  return rows;
}
float* units(Case& c) { return c.make<float>(c.n, [] __device__(u64 i) { return unit_f32(i); }); }

// The items are whole numbers around zero, so every order of summing gives the same bits.
void row_sum_case(Case& c) {
  int width = c.arg, rows = whole_rows(c);
  float* in = c.make<float>(c.n, [] __device__(u64 i) { return int(splitmix64(i) % 21) - 10; });
  float* out = c.zeros<float>(rows);
  c.run("cub", CUB_CALL(c, DeviceSegmentedReduce::Sum, in, out, rows, width), [&] { return checksum(out, rows); });
}

void row_argmax_case(Case& c) {
  int width = c.arg, rows = whole_rows(c);
  float* in = units(c);
  auto* out = c.zeros<cuda::std::pair<int, float>>(rows);
  auto place = [=] __device__(u64 row) { return out[row].first; };
  c.run("cub", CUB_CALL(c, DeviceSegmentedReduce::ArgMax, in, out, rows, width),
        [&] { return checksum(c.make<u64>(rows, place), rows); });
}

// Sees the sum of the bits of each row's k values, which is the same in every order.
u64 checksum_of_tops(Case& c, const float* tops, int rows, int k) {
  auto bits = [=] __device__(u64 row) {
    u64 sum = 0;
    for (int j = 0; j < k; j++) sum += __float_as_uint(tops[row * k + j]);
    return sum;
  };
  return checksum(c.make<u64>(rows, bits), rows);
}

// An easier job than impel's: no order, no places, any of equal items, and a width known when compiling.
template <int WIDTH, int K> void row_top_case(Case& c) {
  namespace ex = cuda::execution;
  long rows = c.n / WIDTH;
  float *in = units(c), *out = c.zeros<float>(rows * K);
  float** from = c.make<float*>(rows, [=] __device__(u64 row) { return in + row * WIDTH; });
  float** to = c.make<float*>(rows, [=] __device__(u64 row) { return out + row * K; });
  cuda::std::execution::env env{
      ex::require(ex::determinism::not_guaranteed, ex::tie_break::unspecified, ex::output_ordering::unsorted)};
  cuda::args::constant<WIDTH> width;
  cuda::args::constant<K> k;
  c.run("cub_unsorted", CUB_CALL(c, DeviceBatchedTopK::MaxKeys, from, to, width, k, cuda::args::immediate{rows}, env),
        [&] { return checksum_of_tops(c, out, rows, K); });
}

void sort_segments_case(Case& c) {
  int width = c.arg, rows = whole_rows(c), n = c.n;
  u32 *in = hashes<u32>(c, n), *out = c.zeros<u32>(n);
  int* offsets = c.make<int>(rows + 1, [=] __device__(u64 row) { return row * width; });
  c.run("cub", CUB_CALL(c, DeviceSegmentedSort::SortKeys, in, out, n, rows, offsets, offsets + 1),
        [&] { return checksum(out, n); });
}

const Cases CASES{
    {"row_sum_3", row_sum_case, 1 << 28, 3},
    {"row_sum_32", row_sum_case, 1 << 28, 32},
    {"row_sum_100", row_sum_case, 1 << 28, 100},
    {"row_sum_1000", row_sum_case, 1 << 28, 1000},
    {"row_sum_131072", row_sum_case, 1 << 28, 131072},
    {"row_sum_67108864", row_sum_case, 1 << 28, 67108864},
    {"row_argmax_32", row_argmax_case, 1 << 28, 32},
    {"row_argmax_1000", row_argmax_case, 1 << 28, 1000},
    {"row_argmax_131072", row_argmax_case, 1 << 28, 131072},
    {"sort_segments_8", sort_segments_case, 1 << 26, 8},
    {"sort_segments_100", sort_segments_case, 1 << 26, 100},
    {"sort_segments_5000", sort_segments_case, 1 << 26, 5000},
    {"sort_segments_200000", sort_segments_case, 1 << 26, 200000},
    {"row_top_256", row_top_case<256, 8>, 1 << 28},
    {"row_top_4096", row_top_case<4096, 32>, 1 << 28},
    {"row_top_131072", row_top_case<131072, 50>, 1 << 28},
};

}  // namespace
