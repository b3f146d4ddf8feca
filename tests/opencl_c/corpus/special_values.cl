// The edge cases of section 7.5 of the specification, and the built-ins with exact results.
#include "check.h"

#define F(x) ((x) * (float)(zero + 1))
#define NEAR(value, expected) CHECK(fabs((value) / (expected) - 1) < 2e-6f)

CASE(half_turns) {
    BITS(sinpi(F(3.0f)), 0.0f);
    BITS(sinpi(F(-2.0f)), -0.0f);
    BITS(cospi(F(1.5f)), 0.0f);
    CHECK(cospi(F(0.0f)) == 1 && cospi(F(0x1p30f)) == 1 && isnan(sinpi(F(INFINITY))));
    BITS(tanpi(F(2.0f)), 0.0f);
    BITS(tanpi(F(1.0f)), -0.0f);
    CHECK(tanpi(F(0.5f)) == INFINITY && tanpi(F(1.5f)) == -INFINITY);
    BITS(acospi(F(1.0f)), 0.0f);
    BITS(asinpi(F(-0.0f)), -0.0f);
    CHECK(atanpi(F(INFINITY)) == 0.5f && atan2pi(F(-0.0f), -1.0f) == -1);
    CHECK(atan2pi(F(INFINITY), -INFINITY) == 0.75f && atan2pi(F(INFINITY), INFINITY) == 0.25f);
}

CASE(powers_and_roots) {
    CHECK(pown(F(NAN), 0) == 1);
    CHECK(pown(F(-0.0f), -3) == -INFINITY);
    CHECK(pown(F(-1.0f), INT_MAX) == -1);
    NEAR(pown(F(1 + FLT_EPSILON), 536870943), 6.2351483e27f);
    CHECK(isnan(powr(F(-1.0f), 2)) && isnan(powr(F(0.0f), 0)) && isnan(powr(F(1.0f), INFINITY)));
    CHECK(powr(F(-0.0f), -1) == INFINITY && powr(F(2.0f), 0) == 1 && isnan(powr(F(1.0f), NAN)));
    CHECK(isnan(rootn(F(2.0f), 0)) && isnan(rootn(F(-4.0f), 2)) && rootn(F(-0.0f), -3) == -INFINITY);
    BITS(rootn(F(-0.0f), 2), 0.0f);
    NEAR(rootn(F(-27.0f), 3), -3);
    CHECK(exp10(F(-INFINITY)) == 0 && exp10(F(0.0f)) == 1 && cbrt(F(-INFINITY)) == -INFINITY);
    CHECK(rsqrt(F(0.0f)) == INFINITY && hypot(F(INFINITY), NAN) == INFINITY);
}

CASE(results_through_pointers) {
    float whole;
    int n;
    CHECK(fract(F(-0x1p-30f), &whole) == 0x1.fffffep-1f && whole == -1);
    CHECK(fract(F(INFINITY), &whole) == 0 && whole == INFINITY);
    CHECK(modf(F(-2.5f), &whole) == -0.5f && whole == -2);
    CHECK(frexp(F(12.0f), &n) == 0.75f && n == 4);
    CHECK(frexp(F(INFINITY), &n) == INFINITY && n == 0);
    CHECK(remquo(F(-100.25f), 1.0f, &n) == -0.25f && n < 0 && -n % 128 == 100);
    CHECK(isnan(remquo(F(1.0f), 0.0f, &n)) && n == 0);
    lgamma_r(F(-0.5f), &n);
    CHECK(n == -1 /* from lgamma_r */);
    __global float4 *wholes = scratch;
    SAME(fract(F((float4)(1.25f, -1.25f, 3, 0.5f)), wholes + 1), (float4)(0.25f, 0.75f, 0, 0.5f));
    SAME(wholes[1], (float4)(1, -2, 3, 0));
    int2 exponents;
    SAME(frexp(F((float2)(1, 6)), &exponents), (float2)(0.5f, 0.75f));
    SAME(exponents, (int2)(1, 3));
    CHECK(sincos(F(0.0f), &whole) == 0 && whole == 1);
}

CASE(exact_functions) {
    CHECK(ilogb(F(0.0f)) == FP_ILOGB0 && ilogb(F(NAN)) == FP_ILOGBNAN && ilogb(F(10.0f)) == 3);
    CHECK(round(F(2.5f)) == 3 && rint(F(2.5f)) == 2 && round(F(0.49999997f)) == 0);
    BITS(ceil(F(-0.5f)), -0.0f);
    CHECK(fmax(F(NAN), 1.0f) == 1 && fmin(1.0f, F(NAN)) == 1 && isnan(nan((uint)zero)));
    CHECK(maxmag(F(-3.0f), 2.0f) == -3 && minmag(F(-3.0f), 2.0f) == 2 && maxmag(F(-2.0f), 2.0f) == 2);
    SAME(ldexp(F((float2)(1, 3)), 2), (float2)(4, 12));
    SAME(fmax(F((float2)(1, 3)), 2.0f), (float2)(2, 3));
    CHECK(fma(F(0x1.000002p0f), 0x1.000002p0f, -0x1.000004p0f) == 0x1p-46f);
    CHECK(mad(F(2.0f), 3.0f, 4.0f) == 10 && nextafter(F(1.0f), 2.0f) == 1 + FLT_EPSILON);
}

CASE(common_functions) {
    SAME(clamp(F((float3)(-1, 0.5f, 2)), 0.0f, 1.0f), (float3)(0, 0.5f, 1));
    SAME(clamp((int2)(-5, 5) + zero, -1, 1), (int2)(-1, 1));
    SAME(mix(F((float2)(0, 2)), (float2)(4), 0.25f), (float2)(1, 2.5f));
    SAME(step(1.0f, F((float3)(0, 1, 2))), (float3)(0, 1, 1));
    SAME(smoothstep(0.0f, 2.0f, F((float3)(-1, 1, 3))), (float3)(0, 0.5f, 1));
    SAME(sign(F((float3)(-3, NAN, 2))), (float3)(-1, 0, 1));
    BITS(sign(F(-0.0f)), -0.0f);
    NEAR(degrees(F(M_PI_F)), 180);
    NEAR(radians(F(90.0f)), M_PI_2_F);
    SAME(max(F((float2)(1, 3)), 2.0f) + min(F((float2)(1, 3)), 2.0f), (float2)(3, 5));
}

CASE(relational_functions) {
    float4 v = F((float4)(1, -INFINITY, NAN, -0.0f));
    SAME(isnan(v), (int4)(0, 0, -1, 0));
    SAME(isinf(v), (int4)(0, -1, 0, 0));
    SAME(isfinite(v), (int4)(-1, 0, 0, -1));
    SAME(isnormal(v), (int4)(-1, 0, 0, 0));
    SAME(signbit(v.xyw), (int3)(0, -1, -1));
    SAME(isequal(v, v) + isnotequal(v, v), (int4)(-1));
    SAME(islessgreater(v, (float4)(0)), (int4)(-1, -1, 0, 0));
    SAME(isordered(v, v.xxxx) - isunordered(v, v.xxxx), (int4)(-1, -1, 1, -1));
    SAME(isgreater(v, v.wwww) + 2 * isgreaterequal(v, v.wwww), (int4)(-3, 0, 0, -2));
    SAME(isless(v, v.wwww) + 2 * islessequal(v, v.wwww), (int4)(0, -3, 0, -2));
    CHECK(isnan(v.z) == 1 && isinf(v.y) == 1 && signbit(v.w) == 1 && isless(v.y, v.x) == 1);
    BITS(bitselect(v.x, -2.0f, -0.0f), -1.0f);
#ifdef cl_khr_fp64
    SAME(isnan(convert_double2(v.xz)), (long2)(0, -1));
    CHECK(isinf((double)v.y) == 1 && sizeof(isinf((double)v.y)) == 4);
#endif
}

CASE(geometry) {
    float3 a = F((float3)(1, 2, 2)), b = (float3)(0, 3, 4);
    CHECK(dot(a, b) == 14 && dot(a.x, b.y) == 3 && dot(a.xy, b.xy) == 6);
    SAME(cross(a, b), (float3)(2, -4, 3));
    SAME(cross((float4)(a, 9), (float4)(b, 9)), (float4)(2, -4, 3, 0));
    NEAR(length(a), 3);
    NEAR(length(-a.y), 2);
    NEAR(distance(a + b, a), 5);
    NEAR(normalize(b).z, 0.8f);
    NEAR(normalize(-a.y), -1);
    CHECK(fabs(fast_length(b) - 5) < 0.01f && fabs(fast_distance(a + b, a) - 5) < 0.01f);
    CHECK(fabs(fast_normalize(b).y - 0.6f) < 0.01f);
}

CASE(geometry_at_the_ends_of_the_range) {
    float2 p = F((float2)(3, 4));
    NEAR(length(p * 1e30f), 5e30f);
    NEAR(length(p * 1e-30f), 5e-30f);
    NEAR(normalize(p * 1e30f).x, 0.6f);
    NEAR(normalize(p * 1e-30f).y, 0.8f);
    SAME(normalize(p * 0), (float2)(0));
    SAME(normalize((float2)(-INFINITY, p.x)), (float2)(-1, 0));
}

CASE(quick_functions) {
#define ROUGHLY(name, expected, arguments) \
    CHECK(fabs(native_##name arguments - (expected)) < 0.01f); \
    CHECK(fabs(half_##name arguments - (expected)) < 0.01f)
    float x = F(0.5f);
    ROUGHLY(sin, 0.4794f, (x));
    ROUGHLY(cos, 0.8776f, (x));
    ROUGHLY(tan, 0.5463f, (x));
    ROUGHLY(exp, 1.6487f, (x));
    ROUGHLY(exp2, 1.4142f, (x));
    ROUGHLY(exp10, 3.1623f, (x));
    ROUGHLY(log, -0.6931f, (x));
    ROUGHLY(log2, -1, (x));
    ROUGHLY(log10, -0.3010f, (x));
    ROUGHLY(sqrt, 0.7071f, (x));
    ROUGHLY(rsqrt, 1.4142f, (x));
    ROUGHLY(recip, 2, (x));
    ROUGHLY(divide, 0.25f, (x, 2.0f));
    ROUGHLY(powr, 0.125f, (x, 3.0f));
}
