// A sub-group is a warp. A mask may name lanes that have ended, or that never began.

HETERO_FUNCTION unsigned hetero_lane(hetero_item &) {
    unsigned lane;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    return lane;
}

HETERO_FUNCTION void hetero_sub_group_barrier(hetero_item &) { __syncwarp(); }

HETERO_FUNCTION unsigned hetero_ballot(hetero_item &, unsigned lanes, bool vote) {
    return __ballot_sync(lanes, vote);
}

#define HETERO_SHUFFLE(name, intrinsic) \
    template <class T> HETERO_FUNCTION T name(hetero_item &, unsigned lanes, T x, unsigned operand) { \
        return intrinsic(lanes, x, operand); \
    }
HETERO_SHUFFLE(hetero_shuffle, __shfl_sync)
HETERO_SHUFFLE(hetero_shuffle_xor, __shfl_xor_sync)
HETERO_SHUFFLE(hetero_shuffle_up, __shfl_up_sync)
HETERO_SHUFFLE(hetero_shuffle_down, __shfl_down_sync)

// The instruction itself says whether there is such a lane, which spares a scan its comparisons.
#define HETERO_HAS_SCAN_STEP
template <class Join> HETERO_FUNCTION unsigned hetero_scan_step(unsigned own, unsigned distance, Join join) {
    unsigned below, has_one;
    asm volatile("{ .reg .pred p; shfl.sync.up.b32 %0|p, %2, %3, 0, -1; selp.u32 %1, 1, 0, p; }"
                 : "=r"(below), "=r"(has_one) : "r"(own), "r"(distance));
    unsigned joined = join(below);
    asm("" : "+r"(joined));  // or NVRTC picks what to add, where one predicated addition would do
    return has_one ? joined : own;
}

#if __CUDA_ARCH__ >= 800
#define HETERO_REDUCE(name) \
    template <class T, class Combine> \
    HETERO_FUNCTION T hetero_reduce_##name(hetero_item &, T x, T, Combine) { \
        return __reduce_##name##_sync(~0u, x); \
    }
HETERO_REDUCE(add)
HETERO_REDUCE(min)
HETERO_REDUCE(max)
#else
#define hetero_reduce_add sub_group_fold<reduce>
#define hetero_reduce_min sub_group_fold<reduce>
#define hetero_reduce_max sub_group_fold<reduce>
#endif
