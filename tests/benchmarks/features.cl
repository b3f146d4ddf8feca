// The kernels of bench_language.py that use optional features. features.cu has their twins.

#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#include <hetero/atomic.h>

kernel void half_axpy(global half8 *y, global const half8 *x, int n) {
    uint i = get_global_id(0);
    y[i] += (half)n * x[i];
}

kernel void half_series(global half *out, global const half *in, int n) {
    uint i = get_global_id(0);
    half x = in[i], y = x;
    for (int k = 0; k < n; k++) y = max(y * x - 0.25h, -y) * 0.5h + x;
    out[i] = y;
}

kernel void half2_series(global half2 *out, global const half2 *in, int n) {
    uint i = get_global_id(0);
    half2 x = in[i], y = x;
    for (int k = 0; k < n; k++) y = max(y * x - 0.25h, -y) * 0.5h + x;
    out[i] = y;
}

kernel void half_logistic(global half *out, global const half *in, int n) {
    uint i = get_global_id(0);
    half x = in[i], y = x;
    for (int k = 0; k < n; k++) y = 1 / (1 + exp(-y * x));
    out[i] = y;
}

kernel void row_sums(global float *out, global const float *in, int n) {
    uint row = get_group_id(0) * get_num_sub_groups() + get_sub_group_id();
    uint lane = get_sub_group_local_id();
    float sum = 0;
    for (uint k = lane; k < n; k += get_max_sub_group_size()) sum += in[row * n + k];
    sum = sub_group_reduce_add(sum);
    if (!lane) out[row] = sum;
}

kernel void normalise(global float *out, global const float *in, int n) {
    uint i = get_global_id(0);
    float x = in[i], y = x;
    for (int k = 0; k < n; k++) y = sub_group_reduce_add(y) * 0.015625f + x;
    out[i] = y;
}

kernel void rank(global uint *out, global const uint *in, int n) {
    uint i = get_global_id(0), x = in[i];
    for (int k = 0; k < n; k++) x = sub_group_scan_inclusive_add(x) ^ sub_group_reduce_max(x);
    out[i] = x;
}

kernel void bitonic(global uint *out, global const uint *in, int n) {
    uint i = get_global_id(0), lane = get_sub_group_local_id(), x = in[i];
    #pragma unroll
    for (uint run = 2; run <= 32; run *= 2) {
        #pragma unroll
        for (uint step = run / 2; step; step /= 2) {
            uint other = sub_group_shuffle_xor(x, step);
            x = !(lane & run) == !(lane & step) ? min(x, other) : max(x, other);
        }
    }
    out[i] = x;
}

kernel void compact(global uint *out, global const uint *in, int n) {
    uint i = get_global_id(0), x = in[i];
    uint before = sub_group_ballot_exclusive_scan(sub_group_ballot(x > 8 * n));
    if (x > 8 * n) out[i - get_sub_group_local_id() + before] = x;
}

kernel void scatter(global float *out, global const float *in, int n) {
    uint i = get_global_id(0);
    hetero_atomic_add(out + i % (1024 * n), in[i]);
}
