#include "check.h"

typedef float2 complex_t;
#define COMPLEX(re, im) ((complex_t)(re, im))
#define REVERSED(v) (v).wzyx
#define PICK(v, part) v.part
#define LANE(v, n) v.s##n

CASE(literals) {
    float2 a = (float2)(1, -1);
    CHECK(a.x == 1 && a.y == -1);
    complex_t b = COMPLEX(2 + zero, 3);
    CHECK(b.x == 2 && b.y == 3);
    float4 c = (float4)(a, b);
    CHECK(c.x == 1 && c.y == -1 && c.z == 2 && c.w == 3);
    float8 d = (float8)(0.5f, c.xyz, a, 7, (float)zero);
    CHECK(d.s0 == 0.5f && d.s1 == 1 && d.s3 == 2 && d.s5 == -1 && d.s6 == 7 && d.s7 == 0);
    int3 e = {1, 2, 3};
    CHECK(e.x == 1 && e.z == 3);
    uchar16 f = (uchar16)((uchar8)(1), (uchar4)(2), (uchar3)(3), (uchar)4);
    CHECK(f.s7 == 1 && f.s8 == 2 && f.sb == 2 && f.sC == 3 && f.se == 3 && f.sF == 4);
    int2 comma = (int2)((zero, 5));
    CHECK(comma.x == 5 && comma.y == 5);
    CHECK(((int2)(4, 9)).y == 9);
}

CASE(broadcasts) {
    int calls = zero;
    int4 a = (int4)(++calls);
    CHECK(calls == 1 && a.x == 1 && a.w == 1);
    float4 b = 2.5f;
    CHECK(b.x == 2.5f && b.w == 2.5f);
    SAME(b * 2 + 1, (float4)(6));
    SAME(10 - a, (int4)(9));
    SAME((int4)2.75f, (int4)(2));
    bool truth = zero == 0;
    SAME((uchar4)truth, (uchar4)(255));
    SAME((int2)true, (int2)(-1));
    a = 7;
    a *= 3;
    SAME(a, (int4)(21));
}

CASE(sizes) {
    CHECK(sizeof(float3) == 16 && sizeof(char3) == 4 && sizeof(long16) == 128);
    CHECK(vec_step(float3) == 4 && vec_step(int8) == 8 && vec_step(zero) == 1);
    float3 rows[2];
    CHECK((char *)&rows[1] - (char *)&rows[0] == 16);
    struct { char tag; short8 wide; } padded;
    CHECK((char *)&padded.wide - (char *)&padded == 16);
}

CASE(swizzle_values) {
    int4 v = (int4)(1, 2, 3, 4) + zero;
    SAME(v.wzyx, (int4)(4, 3, 2, 1));
    SAME(v.xxy, (int3)(1, 1, 2));
    SAME(v.s32100123, (int8)(4, 3, 2, 1, 1, 2, 3, 4));
    SAME(v.lo, (int2)(1, 2));
    SAME(v.hi, (int2)(3, 4));
    SAME(v.even, (int2)(1, 3));
    SAME(v.odd, (int2)(2, 4));
    int3 three = v.xyz;
    CHECK(v.hi.lo == 3 && v.wzyx.odd.y == 1 && three.hi.x == 3 && three.even.y == 3);
    SAME((v + v).yx, (int2)(4, 2));
    SAME(abs(-v).zw, (uint2)(3, 4));
}

CASE(swizzles_in_macros) {
    int4 pair[2] = {(int4)(1, 2, 3, 4), (int4)(5, 6, 7, 8)};
    SAME(REVERSED(pair[zero + 1]), (int4)(8, 7, 6, 5));
    SAME(PICK(pair[0], yx), (int2)(2, 1));
    CHECK(LANE(pair[1], 2) == 7);
#define x w
    CHECK(pair[0].x == 4);
#undef x
}

CASE(swizzle_targets) {
    int4 v = (int4)(1, 2, 3, 4) + zero;
    v.xy = v.yx;
    SAME(v, (int4)(2, 1, 3, 4));
    v.wzyx = v;
    SAME(v, (int4)(4, 3, 1, 2));
    v.odd = 0;
    v.hi.x += 10;
    SAME(v, (int4)(4, 0, 11, 0));
    v.zx *= (int2)(2, 3);
    SAME(v, (int4)(12, 0, 22, 0));
    SAME((v.yw = (int2)(5, 6)), (int2)(5, 6));
    CHECK(v.y++ == 5 && --v.w == 5);
    SAME(v.xy++, (int2)(12, 6));
    SAME(v, (int4)(13, 7, 22, 5));
    short16 wide = 0;
    wide.hi.even.s31 = (short2)(1, 2);
    CHECK(wide.se == 1 && wide.sa == 2 && wide.sf == 0);
}

CASE(targets_are_evaluated_once) {
    __global int4 *rows = scratch;
    int at = zero;
    rows[at++].xz = (int2)(1, 2);
    rows[at++].yw += (int2)(3, 4);
    rows[at++] += 5;
    rows[at++]++;
    CHECK(at == 4);
    SAME(rows[0], (int4)(1, 0, 2, 0));
    SAME(rows[1], (int4)(0, 3, 0, 4));
    SAME(rows[2] + rows[3], (int4)(6));
    rows[rows[4].x + 4].xy = (int2)(1, 9);
    SAME(rows[4], (int4)(1, 9, 0, 0));
    SAME(rows[5], (int4)(0));
}

CASE(comparisons) {
    float4 a = (float4)(1, 2, NAN, 4) + zero;
    SAME(a < 2.5f, (int4)(-1, -1, 0, 0));
    SAME(a != a, (int4)(0, 0, -1, 0));
    CHECK((a.x < 2) == 1 && sizeof(a.x < 2) == 4);
    uchar2 small = (uchar2)(200, 1);
    SAME(small > (uchar2)(100), (char2)(-1, 0));
    SAME((ulong2)(ULONG_MAX, 0) > (ulong2)(1), (long2)(-1, 0));
    SAME(!(int2)(zero, 5), (int2)(-1, 0));
    SAME((int4)(0, 0, 1, 2) && (int4)(0, 3, zero, 4), (int4)(0, 0, 0, -1));
    SAME((int4)(0, 0, 1, 2) || (int4)(0, 3, zero, 4), (int4)(0, -1, -1, -1));
}

CASE(vector_logic_does_not_short_circuit) {
    int2 count = zero;
    int2 never = (int2)(zero) && (count += 1);
    SAME(never, (int2)(0));
    SAME(count, (int2)(1));
}

CASE(conditional) {
    int4 mask = (int4)(-1, 1, INT_MIN, zero);
    SAME(mask ? (int4)(1) : (int4)(2), (int4)(1, 2, 1, 2));
    SAME(mask ? 1.5f : (float4)(1, 2, 3, 4), (float4)(1.5f, 2, 1.5f, 4));
    SAME(as_uint4(mask) ? 7 : 8, (int4)(7, 8, 7, 8));
    SAME(zero + 1 ? (int2)(1, 2) : (int2)(3, 4), (int2)(1, 2));
    SAME(select((int4)(2), (int4)(1), mask), (int4)(1, 2, 1, 2));
    CHECK(select(2, 1, zero + 1) == 1 && select(2.0f, 1.0f, zero) == 2);
    CHECK(any(mask) == 1 && all(mask) == 0 && any(mask.yw) == 0 && all(mask.xz) == 1);
    CHECK(any(zero + 1) == 0 && all(zero - 1) == 1);
}

CASE(lanes_are_not_promoted) {
    uchar2 a = (uchar2)(200, 100) + (uchar)zero;
    SAME((a + a) / (uchar)2, (uchar2)(72, 100));
    SAME(~a, (uchar2)(55, 155));
    SAME(-a, (uchar2)(56, 156));
    SAME(a << (uchar2)(9, 8), (uchar2)(144, 100));
    SAME((char2)(-128, 64) >> (char2)(15 + zero), (char2)(-1, 0));
    ushort2 large = (ushort)(65535 + zero);
    SAME(large * large, (ushort2)(1));
    CHECK((a.x + a.x) / 2 == 200);
    SAME((int2)(-7, 7) / (2 + zero), (int2)(-3, 3));
    SAME((int2)(-7, 7) % (2 + zero), (int2)(-1, 1));
    SAME((long2)(1, 2) << (65 + zero), (long2)(2, 4));
}

CASE(signs_of_byte_sums) {
    __global uchar16 *bytes = scratch;
    bytes[zero] = (uchar16)(100, 1, 0, 0, 100, 2, 0, 0, (uchar8)(0));
    uchar16 v = bytes[2 * zero];
    CHECK(((char)(v.s0 + v.s4) < 0 ? v.s1 : v.s5) == 1);
    SAME(v.s01 + v.s45 ? v.s15 : v.s51, (uchar2)(1, 1));
}

CASE(reinterpretation) {
    CHECK(as_uint(1.0f + zero) == 0x3f800000 && as_float(0x40000000 + zero) == 2);
    SAME(as_uchar4(0x04030201 + zero), (uchar4)(1, 2, 3, 4));
    CHECK(as_long((int2)(1, 2 + zero)) == 0x200000001L);
    SAME(as_float3((int4)(0x3f800000 + zero)), (float3)(1));
    SAME(as_short4((int2)(-1, zero)).odd, (short2)(-1, 0));
}

CASE(loads_and_stores) {
    __global float *data = scratch;
    for (int i = 0; i < 40; i++) data[i] = i;
    SAME(vload4(1, data + 1), (float4)(5, 6, 7, 8));
    SAME(vload3(2, data), (float3)(6, 7, 8));
    CHECK(vload16(1, data + 3).sf == 34 && vload8(zero, data).s7 == 7);
    vstore3((float3)(-1, -2, -3), 1, data);
    CHECK(data[2] == 2 && data[3] == -1 && data[5] == -3 && data[6] == 6);
    uchar bytes[7] = {0};
    vstore2((uchar2)(8, 9), 2, bytes + 1);
    CHECK(bytes[4] == 0 && bytes[5] == 8 && bytes[6] == 9);
    SAME(((__global float4 *)data)[2], (float4)(8, 9, 10, 11));
}

CASE(half_storage) {
    __global half *halves = scratch;
    __global ushort *bits = scratch;
    vstore_half(1.5f, 1, halves);
    vstore_half3((float3)(1, 2, -2), 1, halves);
    vstorea_half3((float3)(4, 8, 16), 2, halves);
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    CHECK(bits[1] == 0x3e00 && bits[3] == 0x3c00 && bits[5] == 0xc000 && bits[8] == 0x4400);
    CHECK(vload_half(1, halves) == 1.5f);
    SAME(vload_half3(1, halves), (float3)(1, 2, -2));
    SAME(vloada_half3(2, halves), (float3)(4, 8, 16));
    SAME(vload_half2(2, halves), (float2)(2, -2));
}

CASE(shuffles) {
    int4 a = (int4)(10, 11, 12, 13), b = a + 10;
    SAME(shuffle(a, (uint2)(3, 5 + zero)), (int2)(13, 11));
    SAME(shuffle(a.xy, (uint4)(1, 0, 3, zero)), (int4)(11, 10, 11, 10));
    SAME(shuffle2(a, b, (uint4)(7, 0, 4, 9 + zero)), (int4)(23, 10, 20, 11));
}

static float4 doubled(float4 v, float2 *low) {
    *low = v.lo;
    v *= 2;
    return v;
}

CASE(vectors_through_functions) {
    float2 low;
    float4 v = (float4)(1, 2, 3, 4) + zero;
    SAME(doubled(v, &low).zw, (float2)(6, 8));
    SAME(low, (float2)(1, 2));
    CHECK(v.x == 1);
    volatile float4 kept = v;
    kept.xy += kept.zw;
    SAME(kept, (float4)(4, 6, 3, 4));
}
