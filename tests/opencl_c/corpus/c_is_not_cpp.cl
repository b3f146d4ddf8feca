#include "check.h"

#ifdef __cplusplus
#error "OpenCL C is not C++"
#endif
#if defined(__CUDACC__) || defined(__CUDA_ARCH__)
#error "OpenCL C is not CUDA"
#endif

struct template { int typename, operator; };
static int namespace(int using, int virtual) { return using - virtual; }
static int __syncthreads_(int item) { return item + 1; }

CASE(reserved_elsewhere) {
    int class = 1, new = 2, this = 3, delete = 4, try = 5, and = 6, not = 7, nullptr = 8;
    int blockIdx = 10, gridDim = 20, threadIdx = 30, warpSize = 40, item = 50, t0 = 60, dim3 = 70;
    struct template friend = {class, new};
    CHECK(friend.typename + friend.operator == this);
    CHECK(namespace(delete + try, and) == 3 && not + nullptr == 15);
    CHECK(blockIdx + gridDim + threadIdx + warpSize + item + t0++ + dim3 == 280);
    CHECK(__syncthreads_(zero) == 1 && get_global_id(0) == 0);
}

CASE(void_pointers) {
    __global int *numbers = scratch;
    __global void *anything = numbers + 1;
    __global int *again = anything;
    *again = 5;
    CHECK(numbers[1] == 5 && anything == numbers + 1 && again - numbers == 1);
    __global int *nothing = 0;
    CHECK(!nothing && nothing != again && (zero ? again : 0) == 0);
    CHECK((__global int *)((uintptr_t)numbers + 4) == again);
    CHECK(1[numbers] == 5);
}

typedef struct { int x, y; } point;
typedef struct { point corners[2]; char name[4]; float weight; } shape;
typedef union { int whole; float real; uchar bytes[4]; } variant;

static int area(point p) { return p.x * p.y; }
static int total(const int values[], int count) {
    int sum = 0;
    while (count--) sum += *values++;
    return sum;
}

CASE(compound_literals) {
    CHECK(area((point){3, 4 + zero}) == 12 && area((point){.y = 2}) == 0);
    CHECK(total((private int[]){1, 2, 3 + zero}, 3) == 6);
    point *p = &(private point){1, 2};
    p->x += 10;
    CHECK(p->x == 11 && p->y == 2);
    for (int i = 0; i < 2; i++) CHECK(++(int){5} == 6);
    point q;
    q = (point){.y = 1, .x = 2};
    q = (point){q.y, q.x};
    CHECK(q.x == 1 && q.y == 2);
}

CASE(designated_initialisers) {
    shape a = {.weight = 2, .corners[1].y = 7, .name = "ab"};
    CHECK(a.weight == 2 && a.corners[1].y == 7 && a.corners[1].x == 0 && a.corners[0].y == 0);
    CHECK(a.name[1] == 'b' && a.name[2] == 0 && a.name[3] == 0);
    int sparse[] = {[4] = 1, 2, [1] = 3, 4, [4] = 5};
    CHECK(sizeof sparse == 24 && sparse[0] == 0 && sparse[2] == 4 && sparse[4] == 5 && sparse[5] == 2);
    shape b = {.corners[0].y = 1, 2, 3, {'x'}, 4};
    CHECK(b.corners[1].x == 2 && b.corners[1].y == 3 && b.name[0] == 'x' && b.weight == 4);
    variant v = {.real = 1.0f}, w = {.bytes[1] = 1}, first = {3};
    CHECK(v.whole == 0x3f800000 && w.whole == 256 && first.whole == 3);
}

CASE(left_out_braces) {
    shape flat = {1, 2, 3, 4, 'a', 'b', 'c', 'd', 5.5};
    CHECK(flat.corners[1].x == 3 && flat.name[3] == 'd' && flat.weight == 5.5f);
    point p = {8, 9};
    shape mixed = {p, 3, 4, "abcd", 1};
    CHECK(mixed.corners[0].y == 9 && mixed.corners[1].y == 4 && mixed.name[3] == 'd');
    int grid[2][3] = {1, 2, 3, 4}, rows[][2] = {{1}, {2, 3}}, braced = {4};
    CHECK(grid[1][0] == 4 && grid[1][1] == 0 && rows[0][1] == 0 && rows[1][1] == 3 && braced == 4);
    uchar narrowed[2] = {256 + 7 + zero, 2.9f};
    CHECK(narrowed[0] == 7 && narrowed[1] == 2);
    shape zeroed = {0};
    CHECK(zeroed.weight == 0 && zeroed.corners[1].y == 0);
}

CASE(shift_counts_wrap) {
    int count = 33 + zero;
    CHECK(1 << count == 2 && -8 >> count == -4 && 0x80000000u >> (count + 30) == 1);
    CHECK(1L << count == 0x200000000L && 1L << (count + 32) == 2);
    CHECK(1 << -count == INT_MIN && 1 << (long)count == 2);
    uchar small = 1;
    CHECK(small << (9 + zero) == 512 && small << count == 2);
    small <<= count;
    CHECK(small == 2);
    small <<= 9 + zero;
    CHECK(small == 0);
}

static int next(int *state) { return ++*state; }

CASE(compound_assignment_is_one_step) {
    int at = zero, cells[2] = {10, 20};
    cells[at] += next(&at);
    CHECK(cells[0] + cells[1] == 31);
    at += next(&at);
    CHECK(at == 4);
    float2 sum = 1;
    sum += (float2)(2) * (next(&at));
    sum -= next(&at) * 0.5f;
    CHECK(at == 6 && sum.y == 8);
}

// The specification leaves this open, but programs that draw random numbers rely on it.
CASE(operands_go_from_left_to_right) {
    int state = zero;
    SAME((int2)(next(&state), next(&state)), (int2)(1, 2));
    CHECK(namespace(next(&state), next(&state)) == -1);
    CHECK(next(&state) * 10.0f + next(&state) == 56);
    SAME(next(&state) - (int2)(next(&state)) * 2, (int2)(-9));
    CHECK(next(&state) * next(&state) * 2 + next(&state) * (next(&state) * 1.0f) == 312);
    CHECK(state == 12);
}

CASE(long_long_literals) {
    ulong state = 0x853c49e6748fea9bULL + zero;
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    CHECK(state == 0x853c49e6748fea9bUL * 6364136223846793005UL + 1442695040888963407UL);
    state = 1ULL << (40 + zero);
    state /= 1024ULL;
    CHECK(state == 1 << 30 && -5LL + zero < 0);
}

enum colour { RED = -1, GREEN, BLUE = 7 };

CASE(scalar_types) {
    char c = 200 + zero;
    CHECK(c == -56 && CHAR_MIN == -128 && '\xff' == -1 && sizeof('a') == 4);
    CHECK(sizeof(long) == 8 && sizeof(size_t) == 8 && sizeof(!zero) == 4);
    CHECK((-1 + zero < 1u) == 0 && -1L + zero < 1u);
    enum colour e = 0;
    e++;
    e += 6;
    CHECK(e == BLUE && RED < 0 && sizeof(GREEN) == 4);
    bool flag = 256 + zero;
    CHECK(flag == 1 && (bool)0.5f == 1);
    flag++;
    CHECK(flag == 1);
    flag = 0;
    flag--;
    CHECK(flag == 1);
    int n = 7 + zero;
    n *= 1.5f;
    CHECK(n == 10);
    n /= -3L;
    CHECK(n == -3 && - -n == -3 && -7 % (4 + zero) == -3);
    uchar wraps = 255;
    CHECK(++wraps == 0 && wraps-- == 0 && wraps == 255);
}

CASE(division_does_not_trap) {
    __global int *ignored = scratch;
    ignored[0] = 1 / zero + 1 % zero;
    ignored[1] = (INT_MIN + zero) / (zero - 1);
    ignored[2] = ((long2)(1) / (long2)(zero)).x;
    CHECK(zero == 0 /* after dividing by it */);
}

CASE(jumps_past_declarations) {
    int sum = 0;
    if (zero == 0) goto later;
    int skipped = 5;
    float table[2] = {1, 2};
    sum = skipped + table[1];
later:
    switch (zero + 2) {
        int before_any_case;
    case 1:;
        point p = {1, 2};
        sum += p.x;
    case 2:
        before_any_case = 3;
        sum += before_any_case;
        const int values[3] = {1, 2};
        sum += values[1] + values[zero + 2];
    default:
        sum *= 2;
        break;
    case -1:
        sum = 0;
    }
    CHECK(sum == 10);
}

#define FOR(start, test, step) for (start; test; step)

CASE(loops) {
    int sum = 0, i = 0;
    for (int i = 0; i < 3; i++) { int i = 10; sum += i; }
    CHECK(sum == 30 && i == 0);
    FOR(, i < 3, ) i++;
    FOR(, , i++) if (i == 5) break;
    FOR(sum = i, , ) break;
    CHECK(i == 5 && sum == 5);
    for (int a = 0, b = 4; a < b; a++, b--) { if (a) continue; sum++; }
    do sum += 2; while (sum < 9);
    CHECK(sum == 10);
#pragma unroll
    for (int j = 0; j < 4; j++) sum += j;
#pragma unroll 2
    for (int j = 0; j < 4 + zero; j++) sum += j;
    CHECK(sum == 22);
    if (zero) if (sum) sum = 0; else sum = 1;
    CHECK(sum == 22);
}

struct outer { struct inner { int value; } held; struct outer *next; };
struct tagged { int kind; union { int whole; struct { short low, high; }; }; };
struct __attribute__((packed)) tight { char tag; int value; short rest[2]; };
struct roomy { char tag; int value __attribute__((aligned(32))); };

static int sometimes(int wanted) { if (wanted) return 3; }

CASE(structs) {
    struct inner alone = {4};
    struct outer last = {alone, 0}, first = {{1}, &last};
    CHECK(first.next->held.value == 4 && !first.next->next);
    struct tagged t = {1, .high = 2};
    t.low = 3;
    CHECK(t.whole == 0x20003 && (&t)->high == 2);
    __global struct tight *packed = scratch;
    packed[1].value = 0x01020304;
    packed[1].value += 1;
    packed[zero + 2].rest[zero + 1] = 6;
    CHECK(sizeof(struct tight) == 9 && ((__global char *)scratch)[10] == 5);
    CHECK(((__global char *)scratch)[25] == 6);
    struct roomy r;
    CHECK(sizeof r == 64 && (char *)&r.value - (char *)&r == 32);
    struct { const int fixed; } constant_field = {7};
    CHECK(constant_field.fixed == 7);
    sometimes(zero);
    CHECK(sometimes(1) == 3);
}

struct __attribute__((packed)) wire { char tag; float4 points[2]; struct { int counts[2]; } held; };
struct framed { struct __attribute__((packed)) { char tag; int4 lanes; }; };

CASE(updates_in_packed_structs) {
    __global struct wire *wire = scratch;
    __global struct framed *framed = (__global struct framed *)(wire + 2);
    int i = zero;
    wire->held.counts[i++] += 4;
    wire->points[i] = (float4)(1, 2, 3, 4);
    wire->points[i].xy = (float2)(7, 8);
    wire->points[i++] += 10;
    wire[--i].held.counts[1]--;
    framed[i++].lanes += 5;
    CHECK(i == 2 && wire->held.counts[0] == 4 && wire[1].held.counts[1] == -1);
    SAME(wire->points[1], (float4)(17, 18, 13, 14));
    SAME(framed[1].lanes, (int4)(5));
}

CASE(macros) {
    CHECK(INT_MIN + zero == -2147483647 - 1 && UINT_MAX + 1 == 0 && ULONG_MAX + 1 == 0);
    CHECK(LONG_MIN < 0 && LONG_MAX >> 62 == 1 && SHRT_MIN == -32768 && UCHAR_MAX == 255);
    BITS(M_PI_F, 0x40490fdb);
    BITS(M_E_F, 0x402df854);
    BITS(M_SQRT1_2_F, 0x3f3504f3);
    BITS(FLT_MAX, 0x7f7fffff);
    BITS(FLT_MIN, 0x00800000);
    BITS(FLT_EPSILON, 0x34000000);
    CHECK(MAXFLOAT == FLT_MAX && HUGE_VALF == INFINITY && INFINITY > FLT_MAX && NAN != NAN);
    CHECK(__OPENCL_VERSION__ >= 120 && __OPENCL_C_VERSION__ >= CL_VERSION_1_2 && __ENDIAN_LITTLE__);
#ifdef cl_khr_fp64
    CHECK(as_ulong(M_PI) == 0x400921fb54442d18 && as_ulong(DBL_MAX) == 0x7fefffffffffffff);
    CHECK(sizeof(1.0) == 8 && 0.1 + zero != 0.1f && 1 + DBL_EPSILON > 1);
#endif
}
