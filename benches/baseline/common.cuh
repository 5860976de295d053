// Inputs, timing and checksums shared by all cases.
#pragma once
#include <cub/cub.cuh>
#include <cuda/functional>
#include <thrust/binary_search.h>
#include <thrust/copy.h>
#include <thrust/device_vector.h>
#include <thrust/execution_policy.h>
#include <thrust/gather.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/discard_iterator.h>
#include <thrust/iterator/transform_iterator.h>
#include <thrust/iterator/transform_output_iterator.h>
#include <thrust/iterator/zip_iterator.h>
#include <thrust/merge.h>
#include <thrust/partition.h>
#include <thrust/reduce.h>
#include <thrust/reverse.h>
#include <thrust/scan.h>
#include <thrust/scatter.h>
#include <thrust/set_operations.h>
#include <thrust/sort.h>
#include <thrust/transform.h>
#include <thrust/transform_reduce.h>
#include <thrust/unique.h>

#include <algorithm>
#include <chrono>
#include <climits>
#include <cstdio>
#include <cstring>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

static_assert(CCCL_VERSION >= 3006000, "the headers of CCCL 3.6 must come before the toolkit's own");

using u8 = unsigned char;
using u32 = unsigned;
using u64 = unsigned long long;
using i64 = long long;
using thrust::counting_iterator;
static constexpr auto& gpu = thrust::device;

#define HD __host__ __device__
#define CHECK(...) check((__VA_ARGS__), __LINE__)
// A callable that runs a CUB algorithm, its temporary storage sized now and its arguments read at each call.
#define CUB_CALL(c, algorithm, ...) \
  (c).with_storage([&](void* temp, size_t& bytes) { return cub::algorithm(temp, bytes, __VA_ARGS__); }, __LINE__)

inline void check(cudaError_t status, int line) {
  if (status != cudaSuccess)
    throw std::runtime_error("line " + std::to_string(line) + ": " + cudaGetErrorString(status));
}

HD inline u64 splitmix64(u64 i) {
  u64 z = i + 0x9E3779B97F4A7C15;
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
  return z ^ (z >> 31);
}
HD inline float unit_f32(u64 i) { return (splitmix64(i) >> 40) * 0x1p-24f; }
HD inline double unit_f64(u64 i) { return (splitmix64(i) >> 11) * 0x1p-53; }

constexpr int BLOCK = 256;
__device__ inline u64 thread_id() { return u64(blockIdx.x) * BLOCK + threadIdx.x; }
template <class... Params, class... Args> void launch(void (*kernel)(Params...), u64 threads, Args... args) {
  kernel<<<u32((threads + BLOCK - 1) / BLOCK), BLOCK>>>(args...);
  CHECK(cudaGetLastError());
}
template <class F> __global__ void each_kernel(u64 n, F f) { if (thread_id() < n) f(thread_id()); }
template <class F> void each(u64 n, F f, cudaStream_t stream = 0) {
  each_kernel<<<u32((n + BLOCK - 1) / BLOCK), BLOCK, 0, stream>>>(n, f);
  CHECK(cudaGetLastError());
}
template <class T, class F> __global__ void fill_kernel(T* out, u64 n, F f) {
  if (thread_id() < n) out[thread_id()] = T(f(thread_id()));
}

template <class T> void device_copy(T* to, const T* from, size_t n) {
  CHECK(cudaMemcpyAsync(to, from, n * sizeof(T), cudaMemcpyDeviceToDevice));
}
template <class T> T fetch(const T* from) {
  T value;
  CHECK(cudaMemcpy(&value, from, sizeof(T), cudaMemcpyDeviceToHost));
  return value;
}

template <class T> struct Weighted {
  const T* items;
  HD u64 operator()(u64 j) const {
    u64 bits = 0;
    memcpy(&bits, items + j, sizeof(T));
    return (j + 1) * bits;
  }
};
// Also zeroes the array, so that the next implementation cannot pass on this one's output.
template <class T> u64 checksum(T* out, u64 n) {
  counting_iterator<u64> j(0);
  u64 sum = thrust::transform_reduce(gpu, j, j + n, Weighted<T>{out}, u64(0), cuda::std::plus<u64>{});
  CHECK(cudaMemset(out, 0, n * sizeof(T)));
  return sum;
}
inline u64 both(u64 first, u64 second) { return splitmix64(first) + second; }

enum class Clock {
  events,           // Between two events on the default stream.
  until_return,     // By the wall clock.
  until_gpu_rests,  // By the wall clock, with a wait for every stream.
};

struct Case {
  std::string name;
  void (*body)(Case&);
  i64 n;
  int arg = 0;
  int warmups = 3, repeats = 15;
  Clock clock = Clock::events;
  std::function<void()> restore;  // If set, runs untimed before each repeat.
  std::optional<u64> expected;
  bool failed = false;
  std::vector<void*> owned;

  template <class T> T* zeros(size_t count) {
    T* p;
    CHECK(cudaMalloc(&p, count * sizeof(T)));
    owned.push_back(p);
    CHECK(cudaMemset(p, 0, count * sizeof(T)));
    return p;
  }
  template <class T, class F> T* make(size_t count, F f) {
    T* p = zeros<T>(count);
    launch(fill_kernel<T, F>, count, p, count, f);
    return p;
  }
  template <class F> std::function<void()> with_storage(F call, int line) {
    size_t bytes = 0;
    check(call(nullptr, bytes), line);
    void* temp = zeros<u8>(std::max<size_t>(bytes, 1));
    return [=]() mutable { check(call(temp, bytes), line); };
  }

  double median_us(const std::function<void()>& work) {
    cudaEvent_t start, stop;
    CHECK(cudaEventCreate(&start));
    CHECK(cudaEventCreate(&stop));
    std::vector<double> times;
    for (int i = -warmups; i < repeats; i++) {
      if (restore) restore();
      CHECK(cudaDeviceSynchronize());
      float ms;
      if (clock != Clock::events) {
        auto begin = std::chrono::steady_clock::now();
        work();
        if (clock == Clock::until_gpu_rests) CHECK(cudaDeviceSynchronize());
        ms = std::chrono::duration<float, std::milli>(std::chrono::steady_clock::now() - begin).count();
      } else {
        CHECK(cudaEventRecord(start));
        work();
        CHECK(cudaEventRecord(stop));
        CHECK(cudaEventSynchronize(stop));
        CHECK(cudaEventElapsedTime(&ms, start, stop));
      }
      if (i >= 0) times.push_back(ms * 1e3);
    }
    CHECK(cudaEventDestroy(start));
    CHECK(cudaEventDestroy(stop));
    std::sort(times.begin(), times.end());
    return times[times.size() / 2];
  }

  template <class Result> void run(const char* impl, const std::function<void()>& work, Result result) {
    double us = median_us(work);
    auto value = result();
    printf("%s,%s,%lld,%.2f,%s\n", name.c_str(), impl, n, us, std::to_string(value).c_str());
    fflush(stdout);
    if (std::is_floating_point_v<decltype(value)>) return;
    if (!expected) expected = u64(value);
    if (*expected != u64(value)) fail(std::string(impl) + " disagrees with the first implementation");
  }
  // For work whose result cannot be compared.
  void run(const char* impl, const std::function<void()>& work) {
    printf("%s,%s,%lld,%.2f,\n", name.c_str(), impl, n, median_us(work));
    fflush(stdout);
  }
  void fail(const std::string& why) {
    fprintf(stderr, "FAILED %s: %s\n", name.c_str(), why.c_str());
    failed = true;
  }
};

// A constant of this type adds a file's cases to the program.
struct Cases {
  Cases(std::initializer_list<Case> cases) { all().insert(all().end(), cases); }
  static std::vector<Case>& all() {
    static std::vector<Case> cases;
    return cases;
  }
};

// splitmix64(i), truncated to T.
template <class T> T* hashes(Case& c, size_t n) { return c.make<T>(n, [] __device__(u64 i) { return splitmix64(i); }); }
template <class T> T* runs_of(Case& c, size_t n, int length) {
  return c.make<T>(n, [=] __device__(u64 i) { return i / length; });
}
// Where each segment starts and the last one ends, if segment s has length(s) items. Sets c.n to the total.
template <class F> int* offsets_of(Case& c, int segments, F length) {
  int* offsets = c.make<int>(segments + 1, length);
  thrust::exclusive_scan(gpu, offsets, offsets + segments + 1, offsets);
  c.n = fetch(offsets + segments);
  return offsets;
}

struct Below { u32 limit; HD bool operator()(u32 x) const { return x < limit; } };
inline Below percent(int p) { return {u32((u64(p) << 32) / 100)}; }
