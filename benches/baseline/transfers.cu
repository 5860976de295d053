// Copies between the host and the GPU. n counts 32-bit items.
#include "common.cuh"

namespace {

constexpr i64 COPIED = 1 << 28, STREAMED = 1 << 30;

// One of two buffers of STREAMED items. Pinning one takes seconds, so the cases share them.
u32* pinned(int which) {
  static u32* buffers[2];
  if (!buffers[which]) CHECK(cudaMallocHost(&buffers[which], STREAMED * sizeof(u32)));
  return buffers[which];
}

void copy(Case& c, u32* to, const u32* from) { CHECK(cudaMemcpy(to, from, c.n * sizeof(u32), cudaMemcpyDefault)); }

// Returns the input, on the GPU. Runs this long are dear and steady, so there are few.
u32* set_up(Case& c) {
  c.clock = Clock::until_gpu_rests, c.warmups = 1, c.repeats = 5;
  return hashes<u32>(c, c.n);
}

void upload_case(Case& c) {
  u32 *in = set_up(c), *out = c.zeros<u32>(c.n);
  auto run = [&](const char* impl, u32* host) {
    copy(c, host, in);
    c.run(impl, [&] { copy(c, out, host); }, [&] { return checksum(out, c.n); });
  };
  run("driver", std::vector<u32>(c.n).data());
  run("driver_pinned", pinned(0));
}

void download_case(Case& c) {
  u32 *in = set_up(c), *back = c.zeros<u32>(c.n);
  auto run = [&](const char* impl, u32* host) {
    c.run(impl, [&] { copy(c, host, in); }, [&] { return copy(c, back, host), checksum(back, c.n); });
  };
  run("driver", std::vector<u32>(c.n).data());
  run("driver_pinned", pinned(0));
}

// Only the copy is timed, not the sum.
void stream_case(Case& c) {
  u32 *in = set_up(c), *out = c.zeros<u32>(c.n), *host = pinned(0);
  copy(c, host, in);
  c.run("driver_pinned", [&] { copy(c, out, host); }, [&] { return thrust::reduce(gpu, out, out + c.n); });
}

// Only the copies are timed. They run both ways at once, with a result that was made beforehand.
void stream_map_case(Case& c) {
  u32 *in = set_up(c), *host_in = pinned(0), *host_out = pinned(1);
  u32* mapped = c.make<u32>(c.n, [=] __device__(u64 i) { return 3 * in[i] + 1; });
  copy(c, host_in, in);
  cudaStream_t up, down;
  CHECK(cudaStreamCreate(&up));
  CHECK(cudaStreamCreate(&down));
  c.run("driver_pinned", [&] {
    CHECK(cudaMemcpyAsync(in, host_in, c.n * sizeof(u32), cudaMemcpyHostToDevice, up));
    CHECK(cudaMemcpyAsync(host_out, mapped, c.n * sizeof(u32), cudaMemcpyDeviceToHost, down));
  }, [&] { return copy(c, in, host_out), checksum(in, c.n); });
  CHECK(cudaStreamDestroy(up));
  CHECK(cudaStreamDestroy(down));
}

const Cases CASES{
    {"upload", upload_case, COPIED},
    {"download", download_case, COPIED},
    {"stream_pinned", stream_case, STREAMED},
    {"stream_map_pinned", stream_map_case, STREAMED},
};

}  // namespace
