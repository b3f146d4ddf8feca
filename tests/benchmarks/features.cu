// The twins of features.cl.

#include <cuda_fp16.h>

#define KERNEL extern "C" __global__ void
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

typedef unsigned uint;
constexpr uint WARP = ~0u;

KERNEL half_axpy(__half *y, const __half *x, int n) {
    uint4 sum = ((uint4 *)y)[INDEX], term = ((const uint4 *)x)[INDEX];
    __half2 *sums = (__half2 *)&sum, *terms = (__half2 *)&term;
    __half2 factor = __half2half2(__int2half_rn(n));
    for (int k = 0; k < 4; k++) sums[k] = __hfma2(factor, terms[k], sums[k]);
    ((uint4 *)y)[INDEX] = sum;
}

KERNEL half_series(__half *out, const __half *in, int n) {
    __half x = in[INDEX], y = x;
    for (int k = 0; k < n; k++) y = __hfma(__hmax(__hfma(y, x, -0.25f), -y), 0.5f, x);
    out[INDEX] = y;
}

KERNEL half2_series(__half *out, const __half *in, int n) {
    __half2 x = ((const __half2 *)in)[INDEX], y = x;
    const __half2 offset = __float2half2_rn(-0.25f), factor = __float2half2_rn(0.5f);
    for (int k = 0; k < n; k++) y = __hfma2(__hmax2(__hfma2(y, x, offset), -y), factor, x);
    ((__half2 *)out)[INDEX] = y;
}

KERNEL half_logistic(__half *out, const __half *in, int n) {
    __half x = in[INDEX], y = x, one = 1.0f;
    for (int k = 0; k < n; k++) y = one / (one + hexp(-y * x));
    out[INDEX] = y;
}

__device__ float warp_sum(float x) {
    for (int step = 16; step; step /= 2) x += __shfl_xor_sync(WARP, x, step);
    return x;
}

KERNEL row_sums(float *out, const float *in, int n) {
    uint row = INDEX / 32, lane = threadIdx.x % 32;
    float sum = 0;
    for (uint k = lane; k < n; k += 32) sum += in[row * n + k];
    sum = warp_sum(sum);
    if (!lane) out[row] = sum;
}

KERNEL normalise(float *out, const float *in, int n) {
    float x = in[INDEX], y = x;
    for (int k = 0; k < n; k++) y = warp_sum(y) * 0.015625f + x;
    out[INDEX] = y;
}

KERNEL rank(uint *out, const uint *in, int n) {
    uint x = in[INDEX], lane = threadIdx.x % 32;
    for (int k = 0; k < n; k++) {
        uint sum = x;
        for (uint step = 1; step < 32; step *= 2) {
            uint below = __shfl_up_sync(WARP, sum, step);
            if (lane >= step) sum += below;
        }
        x = sum ^ __reduce_max_sync(WARP, x);
    }
    out[INDEX] = x;
}

KERNEL bitonic(uint *out, const uint *in, int n) {
    uint lane = threadIdx.x % 32, x = in[INDEX];
    #pragma unroll
    for (uint run = 2; run <= 32; run *= 2) {
        #pragma unroll
        for (uint step = run / 2; step; step /= 2) {
            uint other = __shfl_xor_sync(WARP, x, step);
            x = !(lane & run) == !(lane & step) ? min(x, other) : max(x, other);
        }
    }
    out[INDEX] = x;
}

KERNEL compact(uint *out, const uint *in, int n) {
    uint lane = threadIdx.x % 32, x = in[INDEX];
    uint before = __popc(__ballot_sync(WARP, x > 8 * n) & ((1u << lane) - 1));
    if (x > 8 * n) out[INDEX - lane + before] = x;
}

KERNEL scatter(float *out, const float *in, int n) { atomicAdd(out + INDEX % (1024 * n), in[INDEX]); }
