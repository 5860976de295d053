// Primitives on middling inputs, where launching and waiting take much of the time.
#include "common.cuh"

namespace {

struct IsOdd { __device__ bool operator()(u32 v) const { return v & 1; } };

// Returns the input. Runs this short are cheap and noisy, so there are many.
u32* set_up(Case& c) {
  c.clock = Clock::until_gpu_rests, c.repeats = 201;
  return c.make<u32>(c.n, [] __device__(u64 i) { return splitmix64(i) & 255; });
}

// Where a kernel writes a result for the host.
u32* mapped_word() {
  static u32* word;
  if (!word) CHECK(cudaMallocHost(&word, sizeof(u32)));
  *word = 0;
  return word;
}

void scan_case(Case& c) {
  int n = c.n;
  u32 *in = set_up(c), *out = c.zeros<u32>(n);
  c.run("cub", CUB_CALL(c, DeviceScan::InclusiveSum, in, out, n), [&] { return checksum(out, n); });
}

void reduce_case(Case& c) {
  int n = c.n;
  u32 *in = set_up(c), *sum = mapped_word();
  c.run("cub", CUB_CALL(c, DeviceReduce::Sum, in, sum, n), [&] { return *sum; });
}

void copy_if_case(Case& c) {
  int n = c.n;
  u32 *in = set_up(c), *out = c.zeros<u32>(n), *count = mapped_word();
  c.run("cub", CUB_CALL(c, DeviceSelect::If, in, out, count, n, IsOdd{}), [&] { return checksum(out, *count); });
}

const Cases CASES{
    {"scan_2p16", scan_case, 1 << 16},
    {"scan_2p20", scan_case, 1 << 20},
    {"scan_2p22", scan_case, 1 << 22},
    {"scan_2p24", scan_case, 1 << 24},
    {"reduce_2p16", reduce_case, 1 << 16},
    {"reduce_2p20", reduce_case, 1 << 20},
    {"reduce_2p22", reduce_case, 1 << 22},
    {"reduce_2p24", reduce_case, 1 << 24},
    {"copy_if_2p16", copy_if_case, 1 << 16},
    {"copy_if_2p20", copy_if_case, 1 << 20},
    {"copy_if_2p22", copy_if_case, 1 << 22},
    {"copy_if_2p24", copy_if_case, 1 << 24},
};

}  // namespace
