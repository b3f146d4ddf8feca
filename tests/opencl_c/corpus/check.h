// A case is a kernel of checks, run by one work-item. A failed check notes its line.
// The expected values are the specification's, so the drivers' compilers check the checks.

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

// `zero` is 0, which the compiler cannot know. `scratch` is 1 KiB of zeros.
#define CASE(name) __kernel void name(__global int *report, int zero, __global void *scratch)
#define CHECK(claim) (report[0]++, (claim) ? 0 : (report[2 + report[1]++] = __LINE__))
#define SAME(vector, expected) CHECK(all((vector) == (expected)))
#define BITS(value, expected) CHECK(as_uint(value) == as_uint(expected))
