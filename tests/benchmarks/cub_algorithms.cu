// CUB's algorithms. With no scratch, each gives the bytes that it needs. Otherwise it gives the
// seconds from the call until the host has waited, or -1.

#include <chrono>
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>

template <class Enqueue> static double run(void *scratch, size_t bytes, Enqueue enqueue) {
    auto start = std::chrono::steady_clock::now();
    if (enqueue(bytes)) return -1;
    if (!scratch) return bytes;
    if (cudaStreamSynchronize(0)) return -1;
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

#define PEER(name, call, ...) \
    extern "C" double name(void *scratch, size_t room, size_t size, __VA_ARGS__) { \
        return run(scratch, room, [&](size_t &bytes) { int n = size; return call; }); \
    }

extern "C" int version() { return CUB_VERSION; }

PEER(scan, cub::DeviceScan::InclusiveSum(scratch, bytes, in, out, n), float *in, float *out)

// Like hetero's, these may overwrite their input, and after four passes leave the result there.
template <class Key> static cudaError_t keys_alone(void *scratch, size_t &bytes, int n, Key *keys, Key *spare) {
    cub::DoubleBuffer<Key> both(keys, spare);
    return cub::DeviceRadixSort::SortKeys(scratch, bytes, both, n);
}
PEER(sort_integers, keys_alone(scratch, bytes, n, keys, spare), unsigned *keys, unsigned *spare)
PEER(sort_floats, keys_alone(scratch, bytes, n, keys, spare), float *keys, float *spare)

static cudaError_t with_values(void *scratch, size_t &bytes, int n, unsigned *keys, unsigned *values, unsigned *spare) {
    cub::DoubleBuffer<unsigned> both_keys(keys, spare), both_values(values, spare + n);
    return cub::DeviceRadixSort::SortPairs(scratch, bytes, both_keys, both_values, n);
}
PEER(sort_pairs, with_values(scratch, bytes, n, keys, values, spare), unsigned *keys, unsigned *values, unsigned *spare)

PEER(compress, cub::DeviceSelect::Flagged(scratch, bytes, in, mask, out, kept, n), float *in, bool *mask, float *out, int *kept)
PEER(bincount, cub::DeviceHistogram::HistogramEven(scratch, bytes, in, counts, 257, 0, 256, n), int *in, unsigned *counts)
