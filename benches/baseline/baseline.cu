// Thrust and CUB baselines. Usage: baseline [CASE...]
//
// Runs those of its cases that are named, or all if none is.
// Prints `case,impl,n,median_us,checksum`. Exits with 1 if a case fails or its implementations disagree.
//   thrust  default policy: the time includes Thrust's own allocations and synchronisation
//   cub*    temporary storage allocated beforehand; counts and scalars stay on the device unless needed
//   hand*   hand-written kernels
// Inputs and outputs are allocated outside the timing, and the L2 cache is not flushed between repeats.
// An array's checksum is the wrapping sum of (j + 1) * bits(out[j]); a scalar is printed as it is.
// Two arrays with checksums a and b give splitmix64(a) + b.
#include "fusion.cuh"
#include "primitives.cuh"
#include "questions.cuh"
#include "sorting.cuh"

int main(int argc, char** argv) try {
  Case cases[] = {
      {"memcpy", copy_case, 1 << 28},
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
      {"radix_sort", radix_sort_case, 1 << 28},
      {"sort_pairs", sort_pairs_case, 1 << 27},
      {"merge_sort", merge_sort_case, 1 << 26},
      {"merge", merge_case, 1 << 28},
      {"set_intersection", set_intersection_case, 1 << 28},
      {"lower_bound", lower_bound_case, 1 << 26},
      {"partition", partition_case, 1 << 28, 50},
      {"segmented_sort", segmented_sort_case, 1 << 26},
      {"unique", unique_case, 1 << 28, 4},
      {"histogram", histogram_case, 1 << 28},
      {"segmented_reduce", segmented_reduce_case, 1 << 28},
      {"latency_reduce_1k", latency_case, 1000},
      {"latency_reduce_1m", latency_case, 1 << 20},
      {"latency_copy_if_1k", latency_case, 1000, 50},
      {"latency_copy_if_1m", latency_case, 1 << 20, 50},
      {"ragged_256", ragged_case, 100000, 256},
      {"ragged_128", ragged_case, 100000, 128},
      {"ragged_4", ragged_case, 100000, 4},
      {"ragged_skewed", ragged_case, 100000},
      {"argmax", argmax_case, 1 << 28},
      {"compact_by_index", compact_by_index_case, 1 << 28},
      {"min_of_maxima_1", min_of_maxima_case, 1 << 30, 1},
      {"min_of_maxima_256", min_of_maxima_case, 1 << 30, 256},
      {"sparse_search", sparse_search_case, 1LL << 36},
      {"filter_sum", filter_sum_case, 1 << 28, 50},
      {"scan_max", scan_max_case, 1 << 28},
      {"csr_product", csr_product_case, 1 << 22},
  };
  cudaDeviceProp device;
  CHECK(cudaGetDeviceProperties(&device, 0));
  fprintf(stderr, "%s, CCCL %d.%d.%d\n", device.name, CCCL_MAJOR_VERSION, CCCL_MINOR_VERSION, CCCL_PATCH_VERSION);
  // As in a real program, a small allocation stays alive, so Thrust's small temporaries need not map a new page.
  thrust::device_vector<int> resident(1);
  puts("case,impl,n,median_us,checksum");
  bool failed = false;
  for (Case& c : cases) {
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
