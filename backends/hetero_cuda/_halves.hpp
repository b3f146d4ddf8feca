// Instructions for the bits of one half, and for those of a pair.

#define HETERO_HALF_1(name, T, kind, code) \
    HETERO_FUNCTION T name(T a) { \
        asm(code " %0, %1;" : "=" kind(a) : kind(a)); \
        return a; \
    }
#define HETERO_HALF_2(name, T, kind, code) \
    HETERO_FUNCTION T name(T a, T b) { \
        asm(code " %0, %1, %2;" : "=" kind(a) : kind(a), kind(b)); \
        return a; \
    }
#define HETERO_HALF_3(name, T, kind, code) \
    HETERO_FUNCTION T name(T a, T b, T c) { \
        asm(code " %0, %1, %2, %3;" : "=" kind(a) : kind(a), kind(b), kind(c)); \
        return a; \
    }
#define HETERO_HALF(name, count, code) \
    HETERO_HALF_##count(hetero_half_##name, unsigned short, "h", code ".f16") \
    HETERO_HALF_##count(hetero_half_##name, unsigned, "r", code ".f16x2")

// With a rounding named, the assembler does not fuse them.
HETERO_HALF(add, 2, "add.rn")
HETERO_HALF(subtract, 2, "sub.rn")
HETERO_HALF(multiply, 2, "mul.rn")
HETERO_HALF(fma, 3, "fma.rn")
HETERO_HALF(negate, 1, "neg")
HETERO_HALF(fabs, 1, "abs")

#if __CUDA_ARCH__ >= 800
HETERO_HALF(fmin, 2, "min")
HETERO_HALF(fmax, 2, "max")
#else
#define HETERO_HALF_BY_FLOAT(name) \
    HETERO_FUNCTION unsigned short hetero_half_##name(unsigned short a, unsigned short b) { \
        return hetero_float_to_half(name##f(hetero_half_to_float(a), hetero_half_to_float(b))); \
    } \
    HETERO_FUNCTION unsigned hetero_half_##name(unsigned a, unsigned b) { \
        typedef unsigned short Bits; \
        return hetero_half_##name(Bits(a), Bits(b)) | hetero_half_##name(Bits(a >> 16), Bits(b >> 16)) << 16; \
    }
HETERO_HALF_BY_FLOAT(fmin)
HETERO_HALF_BY_FLOAT(fmax)
#endif

#define HETERO_HALF_TEST(name, relation) \
    HETERO_FUNCTION bool hetero_half_##name(unsigned short a, unsigned short b) { \
        unsigned holds; \
        asm("{ .reg .pred p; setp." relation ".f16 p, %1, %2; selp.u32 %0, 1, 0, p; }" \
            : "=r"(holds) : "h"(a), "h"(b)); \
        return holds; \
    }
HETERO_HALF_TEST(isequal, "eq")
HETERO_HALF_TEST(isnotequal, "neu")
HETERO_HALF_TEST(isless, "lt")
HETERO_HALF_TEST(islessequal, "le")
HETERO_HALF_TEST(isgreater, "gt")
HETERO_HALF_TEST(isgreaterequal, "ge")

// No half is a denormal float, and the quick forms of these are far more exact than a half is.
HETERO_HALF_1(hetero_quick_recip, float, "f", "rcp.approx.ftz.f32")
HETERO_HALF_1(hetero_quick_sqrt, float, "f", "sqrt.approx.ftz.f32")
HETERO_HALF_1(hetero_quick_rsqrt, float, "f", "rsqrt.approx.ftz.f32")
HETERO_HALF_1(hetero_quick_exp2, float, "f", "ex2.approx.ftz.f32")
HETERO_HALF_1(hetero_quick_log2, float, "f", "lg2.approx.ftz.f32")

#define HETERO_HALF_MATHS(name, value) \
    HETERO_FUNCTION unsigned short hetero_half_##name(unsigned short bits) { \
        float x = hetero_half_to_float(bits); \
        return hetero_float_to_half(value); \
    }
HETERO_HALF_MATHS(sqrt, hetero_quick_sqrt(x))
HETERO_HALF_MATHS(rsqrt, hetero_quick_rsqrt(x))
HETERO_HALF_MATHS(exp, hetero_quick_exp2(x * 1.44269504f))
HETERO_HALF_MATHS(exp2, hetero_quick_exp2(x))
HETERO_HALF_MATHS(exp10, hetero_quick_exp2(x * 3.32192809f))
HETERO_HALF_MATHS(log, hetero_quick_log2(x) * 0.693147181f)
HETERO_HALF_MATHS(log2, hetero_quick_log2(x))
HETERO_HALF_MATHS(log10, hetero_quick_log2(x) * 0.301029996f)

// One of Newton's steps settles a quotient that is at or near a tie.
HETERO_FUNCTION unsigned short hetero_half_divide(unsigned short dividend, unsigned short divisor) {
    float a = hetero_half_to_float(dividend), b = hetero_half_to_float(divisor);
    float inverse = hetero_quick_recip(b), quotient = a * inverse, rest = fmaf(-b, quotient, a);
    return hetero_float_to_half(fabsf(rest) > 0 ? fmaf(rest, inverse, quotient) : quotient);
}
