// One case for each parallel primitive.
#include "common.cuh"

namespace {

struct Saxpy { HD float operator()(float x, float y) const { return 2 * x + y; } };
struct Lookup { const u32* table; HD u32 operator()(u32 i) const { return table[i]; } };

void transform_case(Case& c) {
  int n = c.n;
  float* x = c.make<float>(n, [] __device__(u64 i) { return unit_f32(i); });
  float* y = c.make<float>(n, [=] __device__(u64 i) { return unit_f32(n + i); });
  float* out = c.zeros<float>(n);
  auto result = [&] { return checksum(out, n); };
  c.run("thrust", [&] { thrust::transform(gpu, x, x + n, y, out, Saxpy{}); }, result);
  c.run("cub", [&] { CHECK(cub::DeviceTransform::Transform(cuda::std::make_tuple(x, y), out, n, Saxpy{})); }, result);
}

template <class T> void reduce_over(Case& c, T* in) {
  int n = c.n;
  T sum = 0, *out = c.zeros<T>(1);
  c.run("thrust", [&] { sum = thrust::reduce(gpu, in, in + n); }, [&] { return sum; });
  c.run("cub", CUB_CALL(c, DeviceReduce::Sum, in, out, n), [&] { return fetch(out); });
}
void reduce_u32_case(Case& c) { reduce_over(c, hashes<u32>(c, c.n)); }
void reduce_f32_case(Case& c) { reduce_over(c, c.make<float>(c.n, [] __device__(u64 i) { return unit_f32(i); })); }

template <class T> void scan_case(Case& c) {
  int n = c.n;
  T *in = hashes<T>(c, n), *out = c.zeros<T>(n);
  auto result = [&] { return checksum(out, n); };
  c.run("thrust", [&] { thrust::inclusive_scan(gpu, in, in + n, out); }, result);
  c.run("cub", CUB_CALL(c, DeviceScan::InclusiveSum, in, out, n), result);
}

void copy_if_case(Case& c) {
  int n = c.n;
  u32 *in = hashes<u32>(c, n), *out = c.zeros<u32>(n), *end = out, *count = c.zeros<u32>(1);
  Below keep = percent(c.arg);
  c.run("thrust", [&] { end = thrust::copy_if(gpu, in, in + n, out, keep); }, [&] { return checksum(out, end - out); });
  c.run("cub", CUB_CALL(c, DeviceSelect::If, in, out, count, n, keep), [&] { return checksum(out, fetch(count)); });
}

// Writes both the distinct keys and the sums.
void reduce_by_key_case(Case& c) {
  int n = c.n;
  u32 *keys = runs_of<u32>(c, n, c.arg), *in = hashes<u32>(c, n);
  u32 *distinct = c.zeros<u32>(n), *out = c.zeros<u32>(n), *end = out, *count = c.zeros<u32>(1);
  auto result = [&](u64 runs) { return both(checksum(distinct, runs), checksum(out, runs)); };
  c.run("thrust", [&] { end = thrust::reduce_by_key(gpu, keys, keys + n, in, distinct, out).second; },
        [&] { return result(end - out); });
  c.run("cub", CUB_CALL(c, DeviceReduce::ReduceByKey, keys, distinct, in, out, count, cuda::std::plus<>{}, n),
        [&] { return result(fetch(count)); });
}

void scan_by_key_case(Case& c) {
  int n = c.n;
  u32 *keys = runs_of<u32>(c, n, c.arg), *in = hashes<u32>(c, n), *out = c.zeros<u32>(n);
  auto result = [&] { return checksum(out, n); };
  c.run("thrust", [&] { thrust::inclusive_scan_by_key(gpu, keys, keys + n, in, out); }, result);
  c.run("cub", CUB_CALL(c, DeviceScan::InclusiveSumByKey, keys, in, out, n), result);
}

void gather_case(Case& c) {
  int n = c.n;
  u32 *in = hashes<u32>(c, n), *out = c.zeros<u32>(n);
  u32* index = c.make<u32>(n, [=] __device__(u64 i) { return splitmix64(n + i) % n; });
  auto result = [&] { return checksum(out, n); };
  c.run("thrust", [&] { thrust::gather(gpu, index, index + n, in, out); }, result);
  c.run("cub", [&] { CHECK(cub::DeviceTransform::Transform(index, out, n, Lookup{in})); }, result);
}

// The indices are stored, the input is its own stencil, and unwritten outputs are zero.
void scatter_if_case(Case& c) {
  int n = c.n;
  u32 *in = hashes<u32>(c, n), *out = c.zeros<u32>(n);
  u32* index = c.make<u32>(n, [=] __device__(u64 i) { return i * 2654435761 % n; });
  Below keep = percent(50);
  auto place = [=] __device__(int i) { if (keep(in[i])) out[index[i]] = in[i]; };
  auto result = [&] { return checksum(out, n); };
  c.run("thrust", [&] { thrust::scatter_if(gpu, in, in + n, index, in, out, keep); }, result);
  c.run("cub", [&] { CHECK(cub::DeviceFor::Bulk(n, place)); }, result);
}

void unique_case(Case& c) {
  int n = c.n;
  u32 *in = runs_of<u32>(c, n, c.arg), *out = c.zeros<u32>(n), *end = out, *count = c.zeros<u32>(1);
  c.run("thrust", [&] { end = thrust::unique_copy(gpu, in, in + n, out); }, [&] { return checksum(out, end - out); });
  c.run("cub", CUB_CALL(c, DeviceSelect::Unique, in, out, count, n), [&] { return checksum(out, fetch(count)); });
}

// CUB gives each segment a whole block, which is too much for short ones; this gives it eight lanes.
__global__ void segment_sums(const u32* __restrict__ in, const int* __restrict__ offsets, u32* out, u32 segments) {
  u32 s = thread_id() / 8, lane = threadIdx.x % 8, sum = 0;
  if (s < segments)
    for (int i = offsets[s] + lane, end = offsets[s + 1]; i < end; i += 8) sum += in[i];
  for (int step = 4; step > 0; step /= 2) sum += __shfl_down_sync(~0u, sum, step, 8);
  if (s < segments && lane == 0) out[s] = sum;
}

// Segment s has splitmix64(s) % 65 items.
void segmented_reduce_case(Case& c) {
  int segments = c.n / 32;
  int* offsets = offsets_of(c, segments, [] __device__(u64 s) { return splitmix64(s) % 65; });
  u32 *in = hashes<u32>(c, c.n), *out = c.zeros<u32>(segments);
  auto result = [&] { return checksum(out, segments); };
  c.run("cub", CUB_CALL(c, DeviceSegmentedReduce::Sum, in, out, segments, offsets, offsets + 1), result);
  c.run("hand", [&] { launch(segment_sums, segments * 8, in, offsets, out, segments); }, result);
}

// Spins until a kernel has written a number other than 0. The stream is asked only now and then, in case it has failed.
void poll(const volatile u32* word) {
  for (u32 spins = 1; !*word; spins++)
    if (spins % (1 << 24) == 0 && cudaStreamQuery(0) != cudaErrorNotReady && !*word)
      throw std::runtime_error("the stream has ended without a result");
}

// Wall-clock time until the sum (arg 0), or the count of the arg percent kept, is on the host.
// `cub` copies it to pinned memory; `cub_mapped` has the kernel write it there and polls, as impel does.
void latency_case(Case& c) {
  int n = c.n;
  c.clock = Clock::until_return, c.repeats = 201;
  u32 *in = hashes<u32>(c, n), *out = c.zeros<u32>(n), *target = c.zeros<u32>(1), *host;
  CHECK(cudaMallocHost(&host, sizeof(u32)));
  Below keep = percent(c.arg);
  auto call = c.arg ? CUB_CALL(c, DeviceSelect::If, in, out, target, n, keep)
                    : CUB_CALL(c, DeviceReduce::Sum, in, target, n);
  auto result = [&] {
    u32 scalar = std::exchange(*host, 0);
    return c.arg ? checksum(out, scalar) : scalar;
  };
  if (c.arg) c.run("thrust", [&] { *host = thrust::copy_if(gpu, in, in + n, out, keep) - out; }, result);
  else c.run("thrust", [&] { *host = thrust::reduce(gpu, in, in + n); }, result);
  c.run("cub", [&] { call(), CHECK(cudaMemcpy(host, target, sizeof(u32), cudaMemcpyDeviceToHost)); }, result);
  target = host;
  c.restore = [&] { *host = 0; };  // No other mark would do: CUB's selection starts by zeroing its count.
  c.run("cub_mapped", [&] { call(), poll(host); }, result);
  CHECK(cudaFreeHost(host));
}

const Cases CASES{
    {"transform", transform_case, 1 << 28},
    {"reduce_u32", reduce_u32_case, 1 << 28},
    {"reduce_f32", reduce_f32_case, 1 << 28},
    {"scan_u32", scan_case<u32>, 1 << 28},
    {"scan_u64", scan_case<u64>, 1 << 27},
    {"copy_if_50", copy_if_case, 1 << 28, 50},
    {"copy_if_1", copy_if_case, 1 << 28, 1},
    {"reduce_by_key_1", reduce_by_key_case, 1 << 28, 1},
    {"reduce_by_key_16", reduce_by_key_case, 1 << 28, 16},
    {"reduce_by_key_4096", reduce_by_key_case, 1 << 28, 4096},
    {"scan_by_key_16", scan_by_key_case, 1 << 28, 16},
    {"gather", gather_case, 1 << 26},
    {"scatter_if", scatter_if_case, 1 << 26},
    {"unique", unique_case, 1 << 28, 4},
    {"segmented_reduce", segmented_reduce_case, 1 << 28},
    {"latency_reduce_1k", latency_case, 1000},
    {"latency_reduce_1m", latency_case, 1 << 20},
    {"latency_copy_if_1k", latency_case, 1000, 50},
    {"latency_copy_if_1m", latency_case, 1 << 20, 50},
};

}  // namespace
