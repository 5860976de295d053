// Thrust and CUB baselines. Usage: baseline [CASE...]
//
// Runs those of its cases that are named, or all if none is. Each other .cu file here lists its own.
// Prints `case,impl,n,median_us,checksum`. Exits with 1 if a case fails or its implementations disagree.
//   thrust  default policy: the time includes Thrust's own allocations and synchronisation
//   cub*    temporary storage allocated beforehand; counts and scalars stay on the device unless needed
//   hand*   hand-written kernels
//   driver* the driver's own copies
// Inputs and outputs are allocated outside the timing, and the L2 cache is not flushed between repeats.
// An array's checksum is the wrapping sum of (j + 1) * bits(out[j]); a scalar is printed as it is.
// Two arrays with checksums a and b give splitmix64(a) + b.
#include "common.cuh"

namespace {

// The speed of memory, which every group is measured against.
void copy_case(Case& c) {
  u32 *in = hashes<u32>(c, c.n), *out = c.zeros<u32>(c.n);
  c.run("cuda", [&] { device_copy(out, in, c.n); }, [&] { return checksum(out, c.n); });
}

const Cases CASES{{"memcpy", copy_case, 1 << 28}};

}  // namespace

int main(int argc, char** argv) try {
  cudaDeviceProp device;
  CHECK(cudaGetDeviceProperties(&device, 0));
  fprintf(stderr, "%s, CCCL %d.%d.%d\n", device.name, CCCL_MAJOR_VERSION, CCCL_MINOR_VERSION, CCCL_PATCH_VERSION);
  // As in a real program, a small allocation stays alive, so Thrust's small temporaries need not map a new page.
  thrust::device_vector<int> resident(1);
  puts("case,impl,n,median_us,checksum");
  bool failed = false;
  for (Case& c : Cases::all()) {
    if (argc > 1 && std::find(argv + 1, argv + argc, c.name) == argv + argc) continue;
    try {
      c.body(c);
    } catch (const std::exception& error) {
      c.fail(error.what());
      cudaGetLastError();  // Clears the error just reported, so that the other cases can run.
    }
    for (void* p : c.owned) CHECK(cudaFree(p));
    failed |= c.failed;
  }
  return failed;
} catch (const std::exception& error) {
  fprintf(stderr, "FAILED: %s\n", error.what());
  return 1;
}
