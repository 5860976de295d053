// Sorting, and what goes with it: merging, searching, partitioning and counting.
#include "common.cuh"

namespace {

struct Less { HD bool operator()(u32 a, u32 b) const { return a < b; } };

void radix_sort_case(Case& c) {
  int n = c.n;
  u32 *in = hashes<u32>(c, n), *out = c.zeros<u32>(n);
  auto result = [&] { return checksum(out, n); };
  c.run("cub", CUB_CALL(c, DeviceRadixSort::SortKeys, in, out, n), result);
  c.restore = [&] { device_copy(out, in, n); };
  c.run("thrust", [&] { thrust::sort(gpu, out, out + n); }, result);
}

// Stable, with value i for key i.
void sort_pairs_case(Case& c) {
  int n = c.n;
  u32 *keys = hashes<u32>(c, n), *in = runs_of<u32>(c, n, 1), *sorted = c.zeros<u32>(n), *out = c.zeros<u32>(n);
  auto result = [&] { return both(checksum(sorted, n), checksum(out, n)); };
  c.run("cub", CUB_CALL(c, DeviceRadixSort::SortPairs, keys, sorted, in, out, n), result);
  c.restore = [&] { device_copy(sorted, keys, n), device_copy(out, in, n); };
  c.run("thrust", [&] { thrust::stable_sort_by_key(gpu, sorted, sorted + n, out); }, result);
}

void merge_sort_case(Case& c) {
  int n = c.n;
  u32 *in = hashes<u32>(c, n), *out = c.zeros<u32>(n);
  auto result = [&] { return checksum(out, n); };
  c.restore = [&] { device_copy(out, in, n); };
  c.run("thrust", [&] { thrust::sort(gpu, out, out + n, Less{}); }, result);
  c.run("cub", CUB_CALL(c, DeviceMergeSort::SortKeys, out, n, Less{}), result);
}

// Segments have from 0 to 1024 items.
void segmented_sort_case(Case& c) {
  int segments = c.n / 512;
  int* offsets = offsets_of(c, segments, [] __device__(u64 s) { return splitmix64(s) % 1025; });
  int n = c.n;
  u32 *in = hashes<u32>(c, n), *out = c.zeros<u32>(n);
  auto result = [&] { return checksum(out, n); };
  c.run("cub", CUB_CALL(c, DeviceSegmentedSort::SortKeys, in, out, n, segments, offsets, offsets + 1), result);
  c.run("cub_radix", CUB_CALL(c, DeviceSegmentedRadixSort::SortKeys, in, out, n, segments, offsets, offsets + 1),
        result);
}

// One of each four consecutive numbers, so two such lists share a quarter of their items.
u32* ascending(Case& c, int n, u64 seed) {
  return c.make<u32>(n, [=] __device__(u64 i) { return 4 * i + splitmix64(seed + i) % 4; });
}

// Here and in the intersection, n counts both inputs.
void merge_case(Case& c) {
  int n = c.n, half = n / 2;
  u32 *a = ascending(c, half, 0), *b = ascending(c, half, half), *out = c.zeros<u32>(n);
  auto result = [&] { return checksum(out, n); };
  c.run("thrust", [&] { thrust::merge(gpu, a, a + half, b, b + half, out); }, result);
  c.run("cub", CUB_CALL(c, DeviceMerge::MergeKeys, a, half, b, half, out), result);
}

void set_intersection_case(Case& c) {
  int half = c.n / 2;
  u32 *a = ascending(c, half, 0), *b = ascending(c, half, half), *out = c.zeros<u32>(half), *end = out;
  c.run("thrust", [&] { end = thrust::set_intersection(gpu, a, a + half, b, b + half, out); },
        [&] { return checksum(out, end - out); });
}

// As many queries, in random order, as there are items to search.
void lower_bound_case(Case& c) {
  int n = c.n;
  u32 *sorted = ascending(c, n, 0), *out = c.zeros<u32>(n);
  u32* queries = c.make<u32>(n, [=] __device__(u64 i) { return splitmix64(n + i) % (4 * u64(n)); });
  c.run("thrust", [&] { thrust::lower_bound(gpu, sorted, sorted + n, queries, queries + n, out); },
        [&] { return checksum(out, n); });
}

// Both parts keep their order.
void partition_case(Case& c) {
  int n = c.n;
  u32 *in = hashes<u32>(c, n), *out = c.zeros<u32>(n), *rest = c.zeros<u32>(n), *end = out, *count = c.zeros<u32>(1);
  Below keep = percent(c.arg);
  auto result = [&](u64 kept, u32* others) { return both(checksum(out, kept), checksum(others, n - kept)); };
  c.run("thrust", [&] { end = thrust::stable_partition_copy(gpu, in, in + n, out, rest, keep).first; },
        [&] { return result(end - out, rest); });
  c.run("cub", CUB_CALL(c, DevicePartition::If, in, out, count, n, keep), [&] {
    u32 kept = fetch(count);
    thrust::reverse(gpu, out + kept, out + n);  // CUB writes the others backwards: turned here, outside the timing.
    return result(kept, out + kept);
  });
}

void histogram_case(Case& c) {
  int n = c.n;
  u8* in = hashes<u8>(c, n);
  u32* bins = c.zeros<u32>(256);
  c.run("cub", CUB_CALL(c, DeviceHistogram::HistogramEven, in, bins, 257, 0, 256, n),
        [&] { return checksum(bins, 256); });
}

const Cases CASES{
    {"radix_sort", radix_sort_case, 1 << 28},
    {"sort_pairs", sort_pairs_case, 1 << 27},
    {"merge_sort", merge_sort_case, 1 << 26},
    {"merge", merge_case, 1 << 28},
    {"set_intersection", set_intersection_case, 1 << 28},
    {"lower_bound", lower_bound_case, 1 << 26},
    {"partition", partition_case, 1 << 28, 50},
    {"segmented_sort", segmented_sort_case, 1 << 26},
    {"histogram", histogram_case, 1 << 28},
};

}  // namespace
