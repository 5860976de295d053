// Jobs of two steps, each done in as few passes as the libraries allow.
#include "common.cuh"

namespace {

// ---- The wrapping sum of the items that pass a test ----

struct KeptOrZero { Below keep; HD u32 operator()(u32 x) const { return keep(x) ? x : 0; } };

void filter_sum_case(Case& c) {
  int n = c.n;
  u32 sum = 0, *in = hashes<u32>(c, n), *out = c.zeros<u32>(1);
  KeptOrZero term{percent(c.arg)};
  cuda::std::plus<> plus;
  c.run("thrust", [&] { sum = thrust::transform_reduce(gpu, in, in + n, term, 0u, plus); }, [&] { return sum; });
  c.run("cub", CUB_CALL(c, DeviceReduce::TransformReduce, in, out, n, plus, term, 0u), [&] { return fetch(out); });
}

// ---- The highest point of a random walk ----

void scan_max_case(Case& c) {
  int n = c.n, highest = 0, *walk = c.zeros<int>(n), *out = c.zeros<int>(1);
  int* steps = c.make<int>(n, [] __device__(u64 i) { return int(splitmix64(i) % 21) - 10; });
  c.run("thrust", [&] {
    thrust::inclusive_scan(gpu, steps, steps + n, walk);
    highest = thrust::reduce(gpu, walk, walk + n, INT_MIN, cuda::maximum<>{});
  }, [&] {
    CHECK(cudaMemset(walk, 0, n * sizeof(int)));
    return u32(highest);
  });
  auto scan = CUB_CALL(c, DeviceScan::InclusiveSum, steps, walk, n);
  auto maximum = CUB_CALL(c, DeviceReduce::Max, walk, out, n);
  c.run("cub", [&] { scan(), maximum(); }, [&] { return u32(fetch(out)); });
}

// ---- A square CSR matrix times a vector ----

struct Term {
  const float* values;
  const u32* columns;
  const float* x;
  HD float operator()(int entry) const { return values[entry] * x[columns[entry]]; }
};

__global__ void row_products(const float* __restrict__ values, const u32* __restrict__ columns,
                             const float* __restrict__ x, const int* __restrict__ offsets, float* y, u32 rows) {
  u32 row = thread_id() / 32, lane = threadIdx.x % 32;
  if (row >= rows) return;
  float sum = 0;
  for (int i = offsets[row] + lane, end = offsets[row + 1]; i < end; i += 32) sum += values[i] * x[columns[i]];
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
  if (lane == 0) y[row] = sum;
}

// One row in k has k entries or more, up to 65536; n becomes the number of entries. The numbers are small and whole,
// so every order of summing gives the same bits. The keyed rows are given each entry's row, found outside the timing.
void csr_product_case(Case& c) {
  int rows = c.n;
  int* offsets = offsets_of(c, rows, [] __device__(u64 r) { return 65536 / (1 + splitmix64(r) % 65536); });
  int n = c.n, *row_of = c.zeros<int>(n), *count = c.zeros<int>(1);
  u32* columns = c.make<u32>(n, [=] __device__(u64 i) { return splitmix64(i) % rows; });
  float* values = c.make<float>(n, [] __device__(u64 i) { return splitmix64(i) >> 62; });
  float* x = c.make<float>(rows, [] __device__(u64 i) { return splitmix64(i) >> 61; });
  float* y = c.zeros<float>(rows);
  counting_iterator<int> entry(0);
  thrust::upper_bound(gpu, offsets + 1, offsets + rows + 1, entry, entry + n, row_of);
  auto terms = thrust::make_transform_iterator(entry, Term{values, columns, x});
  thrust::discard_iterator<> discard;
  cuda::std::plus<> plus;
  auto result = [&] { return checksum(y, rows); };
  c.run("thrust", [&] { thrust::reduce_by_key(gpu, row_of, row_of + n, terms, discard, y); }, result);
  c.run("cub", CUB_CALL(c, DeviceSegmentedReduce::Sum, terms, y, rows, offsets, offsets + 1), result);
  c.run("cub_by_key", CUB_CALL(c, DeviceReduce::ReduceByKey, row_of, discard, terms, y, count, plus, n), result);
  c.run("hand_warp", [&] { launch(row_products, u64(rows) * 32, values, columns, x, offsets, y, rows); }, result);
}

const Cases CASES{
    {"filter_sum", filter_sum_case, 1 << 28, 50},
    {"scan_max", scan_max_case, 1 << 28},
    {"csr_product", csr_product_case, 1 << 22},
};

}  // namespace
