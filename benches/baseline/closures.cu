// Closures that loop, each as the plainest kernel: one thread for each item.
#include "common.cuh"

namespace {

float* units(Case& c) { return c.make<float>(c.n, [] __device__(u64 i) { return unit_f32(i); }); }

// The mean of each pixel's square, in a square image with arg pixels on a side. Pixels near an edge stay as they are.
void box_case(Case& c) {
  int n = c.n, side = c.arg;
  float *in = units(c), *out = c.zeros<float>(n);
  auto blur = [=] __device__(u64 i) {
    int y = int(i) / side, x = int(i) % side;
    if (x < 3 || y < 3 || x >= side - 3 || y >= side - 3) return void(out[i] = in[i]);
    float sum = 0;
    for (int dy = -3; dy < 4; dy++)
      for (int dx = -3; dx < 4; dx++) sum += in[int(i) + dy * side + dx];
    out[i] = sum / 49;
  };
  c.run("hand", [&] { each(n, blur); }, [&] { return checksum(out, n); });
}

// The potential at each of a few bodies on a line, from all of them.
void n_body_case(Case& c) {
  int n = c.n;
  float *x = units(c), *out = c.zeros<float>(n);
  auto potential = [=] __device__(u64 i) {
    float sum = 0;
    for (int j = 0; j < n; j++) sum += 1 / sqrtf((x[i] - x[j]) * (x[i] - x[j]) + 0.01f);
    out[i] = sum;
  };
  c.run("hand", [&] { each(n, potential); }, [&] { return checksum(out, n); });
}

struct Survives { __device__ bool operator()(u32 v) const { return v % 8 == 0; } };

// CUB packs the survivors, and a kernel changes them in place. The host needs their number to launch that.
void costly_survivors_case(Case& c) {
  int n = c.n, *count;
  CHECK(cudaMallocHost(&count, sizeof(int)));
  u32 *in = hashes<u32>(c, n), *kept = c.zeros<u32>(n);
  auto select = CUB_CALL(c, DeviceSelect::If, in, kept, count, n, Survives{});
  auto costly = [=] __device__(u64 i) {
    u64 v = kept[i];
    for (int k = 0; k < 32; k++) v = splitmix64(v);
    kept[i] = v;
  };
  auto work = [&] {
    select();
    CHECK(cudaStreamSynchronize(0));
    each(*count, costly);
  };
  c.run("cub", work, [&] { return checksum(kept, *count); });
  CHECK(cudaFreeHost(count));
}

const Cases CASES{
    {"box_7x7", box_case, 1 << 26, 8192},
    {"n_body", n_body_case, 1 << 14},
    {"costly_survivors", costly_survivors_case, 1 << 27},
};

}  // namespace
