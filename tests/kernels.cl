// Kernels that the tests of several layers use.

__kernel void bump(__global int *a) { a[get_global_id(0)] += 1; }

__kernel void spin(__global uint *a, ulong steps) {
    uint x = a[0] | 1u;
    for (ulong i = 0; i < steps; i++) { x ^= x << 13; x ^= x >> 17; x ^= x << 5; }
    a[0] = x;
}
