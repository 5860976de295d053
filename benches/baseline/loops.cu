// Many short steps, each of which needs the result of the one before.
#include "common.cuh"

namespace {

constexpr int ROUNDS = 1000;
struct Square { __device__ float operator()(float v) const { return v * v; } };

// Each round scales by a value that is on the device, then reduces into that value. The graph is built outside the
// timing. With arg 1, impel checks an index; only the graph is run beside that.
void loop_case(Case& c) {
  c.clock = Clock::until_gpu_rests, c.warmups = 2, c.repeats = 11;
  int n = c.n;
  float* x = c.make<float>(n, [] __device__(u64 i) { return unit_f32(i); });
  float* norm = c.make<float>(1, [] __device__(u64) { return 1; });
  cudaStream_t stream;
  CHECK(cudaStreamCreate(&stream));
  auto reduce = CUB_CALL(c, DeviceReduce::TransformReduce, x, norm, n, cuda::std::plus<float>{}, Square{}, 0.f, stream);
  auto scale = [=] __device__(u64 i) { x[i] /= sqrtf(*norm); };
  auto rounds = [&] { for (int i = 0; i < ROUNDS; i++) each(n, scale, stream), reduce(); };
  auto result = [&] { return std::round(fetch(norm) * 1e3) / 1e3; };  // Later digits follow the order of the sum.
  each(n, scale, stream), reduce();  // Loads the kernels before any capture.
  if (!c.arg) c.run("cub", rounds, result);

  cudaGraph_t graph;
  cudaGraphExec_t ready;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  rounds();
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiate(&ready, graph));
  c.run("cub_graph", [&] { CHECK(cudaGraphLaunch(ready, stream)); }, result);
  CHECK(cudaGraphExecDestroy(ready));
  CHECK(cudaGraphDestroy(graph));
  CHECK(cudaStreamDestroy(stream));
}

const Cases CASES{
    {"loop_10000", loop_case, 10000},
    {"loop_1000000", loop_case, 1000000},
    {"loop_checked_10000", loop_case, 10000, 1},
    {"loop_checked_1000000", loop_case, 1000000, 1},
};

}  // namespace
