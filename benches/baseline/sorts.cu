// Radix sorts of many lengths, widths and spreads of keys.
#include "common.cuh"

namespace {

enum Spread { EVEN, NARROW, FEW, SORTED, ZIPF, PREFIXED, GROUPED, CLUMPED };
constexpr int NARROW_BITS = 20;

HD u64 key(int spread, u64 i, u64 n) {
  u64 first = splitmix64(i), second = splitmix64(n + i), octave = 1ull << first % 20, step = ~0ull / n;
  auto in_group = [=](u64 groups) { return splitmix64(second % groups) << 32 | first >> 32; };
  switch (spread) {
    case NARROW: return first >> (64 - NARROW_BITS);
    case FEW: return splitmix64(first % 16);
    case SORTED: return i * step + first % step;
    case ZIPF: return splitmix64(octave + second % octave);
    case PREFIXED: return 0xABCDEFull << 40 | first >> 24;
    case GROUPED: return in_group(1 << 20);
    case CLUMPED: return first % 256 ? first : in_group((n + 256 * 40 - 1) / (256 * 40));
    default: return first;
  }
}

template <class K> void sort_keys(Case& c, K* in, int bits = 8 * sizeof(K)) {
  int n = c.n;
  K* out = c.zeros<K>(n);
  auto result = [&] { return checksum(out, n); };
  c.run("cub", CUB_CALL(c, DeviceRadixSort::SortKeys, in, out, n), result);
  if (bits < int(8 * sizeof(K)))
    c.run("cub_told_bits", CUB_CALL(c, DeviceRadixSort::SortKeys, in, out, n, 0, bits), result);
}

float* floats(Case& c) { return c.make<float>(c.n, [] __device__(u64 i) { return unit_f32(i); }); }

template <class K> void hashes_case(Case& c) { sort_keys(c, hashes<K>(c, c.n)); }
void floats_case(Case& c) { sort_keys(c, floats(c)); }
void doubles_case(Case& c) { sort_keys(c, c.make<double>(c.n, [] __device__(u64 i) { return unit_f64(i); })); }

void spread_case(Case& c) {
  int n = c.n, spread = c.arg;
  sort_keys(c, c.make<u64>(n, [=] __device__(u64 i) { return key(spread, i, n); }), spread == NARROW ? NARROW_BITS : 64);
}

// Stable, with value i for key i.
template <class V> void pairs_case(Case& c) {
  int n = c.n;
  u64 *keys = hashes<u64>(c, n), *sorted = c.zeros<u64>(n);
  V *in = runs_of<V>(c, n, 1), *out = c.zeros<V>(n);
  c.run("cub", CUB_CALL(c, DeviceRadixSort::SortPairs, keys, sorted, in, out, n),
        [&] { return both(checksum(sorted, n), checksum(out, n)); });
}

// The positions are made outside the timing.
void argsort_case(Case& c) {
  int n = c.n;
  float *keys = floats(c), *sorted = c.zeros<float>(n);
  u64 *in = runs_of<u64>(c, n, 1), *out = c.zeros<u64>(n);
  c.run("cub", CUB_CALL(c, DeviceRadixSort::SortPairs, keys, sorted, in, out, n), [&] { return checksum(out, n); });
}

const Cases CASES{
    {"sort_u64", spread_case, 1 << 27, EVEN},
    {"sort_u64_20_bits", spread_case, 1 << 27, NARROW},
    {"sort_u64_few", spread_case, 1 << 27, FEW},
    {"sort_u64_sorted", spread_case, 1 << 27, SORTED},
    {"sort_u64_zipf", spread_case, 1 << 27, ZIPF},
    {"sort_u64_prefixed", spread_case, 1 << 27, PREFIXED},
    {"sort_u64_grouped", spread_case, 1 << 27, GROUPED},
    {"sort_u64_clumped", spread_case, 1 << 27, CLUMPED},
    {"sort_u64_2p23", spread_case, 1 << 23, EVEN},
    {"sort_u64_2p23_few", spread_case, 1 << 23, FEW},
    {"sort_u64_2p23_20_bits", spread_case, 1 << 23, NARROW},
    {"sort_f64", doubles_case, 1 << 27},
    {"sort_f32", floats_case, 1 << 27},
    {"sort_u16", hashes_case<unsigned short>, 1 << 27},
    {"sort_u64_u64", pairs_case<u64>, 1 << 26},
    {"sort_u64_u32", pairs_case<u32>, 1 << 26},
    {"sorted_u64", spread_case, 1 << 27, EVEN},
    {"argsort_f32", argsort_case, 1 << 26},
    {"sort_u32_1000", hashes_case<u32>, 1000},
    {"sort_u32_10000", hashes_case<u32>, 10000},
    {"sort_u32_100000", hashes_case<u32>, 100000},
    {"sort_u32_1000000", hashes_case<u32>, 1000000},
    {"sort_u32_10000000", hashes_case<u32>, 10000000},
};

}  // namespace
