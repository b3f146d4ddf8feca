// Types and small tools for every translated program. All of it is inside namespace hetero_cl.

typedef signed char schar;
typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef long long slong;
typedef unsigned long long ulong;
struct half { ushort bits; };

template <class T, int N> struct alignas(sizeof(T) * (N == 3 ? 4 : N)) vec { T s[N == 3 ? 4 : N]; };
template <class T, ulong N> using array = T[N];
template <class T> struct box { T value; };  // Makes an array assignable.
#pragma pack(push, 1)
template <class T> struct unaligned { T value; };
#pragma pack(pop)

template <int Bytes> struct word;
template <> struct word<1> { typedef uchar type; };
template <> struct word<2> { typedef ushort type; };
template <> struct word<4> { typedef uint type; };
template <> struct word<8> { typedef ulong type; };
template <class T> using bits_of = typename word<sizeof(T)>::type;

template <class T> constexpr int width = 8 * sizeof(T);
template <class T> constexpr bool is_signed = T(-1) < T(0);
template <class T> constexpr bool is_float = T(0.5) != T(0);
template <class T> constexpr T lowest = is_signed<T> ? T(T(1) << (width<T> - 1)) : T(0);
template <class T> constexpr T highest = T(~lowest<T>);

// GCC 12 to 14 can make (float)(int)x into trunc(x), which is -0 for a small negative x.
template <class T> HETERO_FUNCTION constexpr T truncated(T integer) {
#if __GNUC__ >= 12 && !defined(__clang__) && !defined(__CUDACC__)
    return __builtin_assoc_barrier(integer);
#else
    return integer;
#endif
}

template <class T> constexpr int mantissa_bits = sizeof(T) == 4 ? 23 : 52;

template <class To, class From> HETERO_FUNCTION To as(From x) { return __builtin_bit_cast(To, x); }
template <class T> HETERO_FUNCTION bool top_bit(T x) { return as<bits_of<T>>(x) >> (width<T> - 1); }
template <class T> HETERO_FUNCTION T infinity() { return T(as<float>(0x7f800000u)); }
template <class T> HETERO_FUNCTION T not_a_number() { return T(as<float>(0x7fc00000u)); }

// C++ cannot copy a volatile struct, so every volatile access goes word by word.
template <class T> struct words {
    typedef typename word<alignof(T) < 8 ? alignof(T) : 8>::type type;
    static constexpr int count = sizeof(T) / sizeof(type);
    type s[count];
};

template <class T> HETERO_FUNCTION T load_volatile(T *from) {
    words<T> copy;
    for (int i = 0; i < copy.count; ++i) copy.s[i] = ((volatile typename words<T>::type *)from)[i];
    return as<T>(copy);
}

template <class T> HETERO_FUNCTION T store_volatile(T *to, T value) {
    words<T> copy = as<words<T>>(value);
    for (int i = 0; i < copy.count; ++i) ((volatile typename words<T>::type *)to)[i] = copy.s[i];
    return value;
}

// In OpenCL C these give some value, where a processor may trap and an optimiser assumes the best.
template <class T> HETERO_FUNCTION T divisor(T a, T b) {
    return b == 0 || (is_signed<T> && a == lowest<T> && b == T(-1)) ? 1 : b;
}
template <class T> HETERO_FUNCTION T quotient(T a, T b) { return a / divisor(a, b); }
template <class T> HETERO_FUNCTION T modulo(T a, T b) { return a % divisor(a, b); }

template <class T> HETERO_FUNCTION T cl_mad(T a, T b, T c) {
#if HETERO_FAST_FMA
    return ::fma(a, b, c);
#else
    return a * b + c;
#endif
}

template <class T> HETERO_FUNCTION T cl_min(T a, T b) { return b < a ? b : a; }
template <class T> HETERO_FUNCTION T cl_max(T a, T b) { return a < b ? b : a; }
template <class T> HETERO_FUNCTION T cl_fmin(T a, T b) { return b < a || a != a ? b : a; }
template <class T> HETERO_FUNCTION T cl_fmax(T a, T b) { return a < b || a != a ? b : a; }
template <class T> HETERO_FUNCTION T cl_clamp(T x, T low, T high) {
    return cl_fmin(cl_fmax(x, low), high);
}

HETERO_FUNCTION uint group_size(hetero_item &item) {
    return item.local_size(0) * item.local_size(1) * item.local_size(2);
}

HETERO_FUNCTION uint local_linear_id(hetero_item &item) {
    return (item.local_id(2) * item.local_size(1) + item.local_id(1)) * item.local_size(0) + item.local_id(0);
}

template <class Item> HETERO_FUNCTION ulong global_linear_id(Item &item) {
    ulong id = 0;
    for (int d = 2; d >= 0; --d) id = id * item.global_size(d) + item.global_id(d) - item.global_offset(d);
    return id;
}

// Each work-item copies its share; wait_group_events is a barrier.
template <class T>
HETERO_FUNCTION void copy_in_group(hetero_item &item, T *to, T *from, ulong count, ulong to_stride,
                                   ulong from_stride) {
    for (ulong i = local_linear_id(item); i < count; i += group_size(item))
        to[i * to_stride] = from[i * from_stride];
}
