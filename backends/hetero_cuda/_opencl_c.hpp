// CUDA as a target for OpenCL C. NVRTC itself declares C's maths and printf.

#define offsetof(type, field) __INTADDR__(&((type *)0)->field)
#define HETERO_FUNCTION static __device__ inline
#define HETERO_CONSTANT static __device__ const
#define HETERO_LOCAL __shared__
#define HETERO_UNROLL(pragma) _Pragma(#pragma)
#define HETERO_FAST_FMA 1

// Building CUDA C++ includes a debug build, after which NVRTC treats struct parameters differently.
// For sm_100 and later, 13.5 then copies a plain one to the stack, as may any after 13.0.
// Elsewhere a plain one is the quicker.
#if __CUDA_ARCH__ >= 1000 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ > 1300
#define HETERO_IN_PLACE __grid_constant__
#else
#define HETERO_IN_PLACE
#endif

// One launch's part of the range, which is split where a grid cannot hold it. See _launch.py.
struct hetero_launch {
    unsigned long long first_id[3], first_group[3], size[3], groups[3], offset[3];
    unsigned count[3], dimensions;
};

struct hetero_item {
    typedef unsigned long long size;
    const hetero_launch &launch;

    static __device__ unsigned pick(uint3 triple, unsigned d) {
        return d == 0 ? triple.x : d == 1 ? triple.y : triple.z;
    }
    // Indexing a kernel's parameter by a variable would copy it to the stack.
    static __device__ size pick(const size *triple, unsigned d) {
        return d == 0 ? triple[0] : d == 1 ? triple[1] : triple[2];
    }
    // Fits 32 bits, since a launch has fewer than 2^32 work-items along each dimension.
    static __device__ unsigned index(unsigned d) {
        return pick(blockIdx, d) * pick(blockDim, d) + pick(threadIdx, d);
    }
    __device__ bool is_padding() const {
        return (index(0) >= launch.count[0]) | (index(1) >= launch.count[1]) |
               (index(2) >= launch.count[2]);
    }

    __device__ unsigned work_dim() const { return launch.dimensions; }
    __device__ size global_id(unsigned d) const { return pick(launch.first_id, d) + index(d); }
    __device__ size global_size(unsigned d) const { return pick(launch.size, d); }
    __device__ size global_offset(unsigned d) const { return pick(launch.offset, d); }
    __device__ size local_id(unsigned d) const { return pick(threadIdx, d); }
    __device__ size local_size(unsigned d) const { return pick(blockDim, d); }
    __device__ size num_groups(unsigned d) const { return pick(launch.groups, d); }
    __device__ size group_id(unsigned d) const {
        return pick(launch.first_group, d) + pick(blockIdx, d);
    }
    __device__ void barrier() const { __syncthreads(); }
    __device__ void fence(bool global) const { global ? __threadfence() : __threadfence_block(); }
};

extern __shared__ __align__(128) char hetero_local_arguments[];

template <class T> HETERO_FUNCTION T hetero_compare_exchange(T *address, T expected, T desired) {
    return atomicCAS(address, expected, desired);
}

template <class T> HETERO_FUNCTION T hetero_atomic_add_long(T *address, T value) {
    return atomicAdd((unsigned long long *)address, (unsigned long long)value);
}

HETERO_FUNCTION int hetero_ctz(unsigned x) { return __clz(__brev(x)); }

HETERO_FUNCTION float hetero_half_to_float(unsigned short bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

HETERO_FUNCTION unsigned short hetero_float_to_half(float value) {
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

// NVRTC 13.0 and 13.5 can test the wrong bit for the sign of an 8-bit sum, when its operands came
// from one wide load. Hiding where a byte came from keeps its arithmetic in 32 bits. The same
// stops it from working out a uint id in 64 bits and masking that, which takes longer.
template <class T> HETERO_FUNCTION int hetero_narrow(T value) {
    int wide = value;
    asm("" : "+r"(wide));
    return wide;
}

HETERO_FUNCTION float hetero_clamp(float x, float low, float high) {
    return fminf(fmaxf(x, low), high);
}

#define HETERO_APPROXIMATION(name, instruction) \
    HETERO_FUNCTION float name(float x) { \
        asm(instruction ".approx.f32 %0, %0;" : "+f"(x)); \
        return x; \
    }
HETERO_APPROXIMATION(hetero_sqrt, "sqrt")
HETERO_APPROXIMATION(hetero_recip, "rcp")
HETERO_APPROXIMATION(hetero_exp2, "ex2")
