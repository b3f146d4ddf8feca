#include "check.h"

typedef struct { int id; float2 at; char name[3]; } entry;

__constant int primes[] = {2, 3, 5, 7};
constant float weights[2][2] = {{0.5f, 1.0f / 4}, {-FLT_MAX}};
__constant float4 axes[] = {(float4)(1, 0, 0, 0), (float4)((float2)(2), 3, 4), (float4)(5)};
__constant entry entries[] = {{1, (float2)(1, 2), "ab"}, [2] = {.name = {'z'}, .id = 1 << 4}};
__constant union { int whole; float real; } one = {.real = 1};
__constant char greeting[] = "h\ti\"\\\377?";
__constant int *__constant third = &primes[2];
__constant ulong large = 0xfedcba9876543210UL;

static int constant_sum(__constant int *values, int count) {
    int sum = 0;
    for (int i = 0; i < count; i++) sum += values[i];
    return sum;
}

CASE(constant_data) {
    CHECK(constant_sum(primes, 4 + zero) == 17 && sizeof primes == 16);
    CHECK(weights[zero][1] == 0.25f && weights[1][zero] == -FLT_MAX && weights[1][1] == 0);
    SAME(axes[zero + 1], (float4)(2, 2, 3, 4));
    SAME(axes[zero + 2].wx, (float2)(5));
    entry copy = entries[zero];
    CHECK(copy.at.y == 2 && copy.name[1] == 'b' && entries[1].id == 0);
    CHECK(entries[zero + 2].id == 16 && entries[2].name[0] == 'z' && one.whole == 0x3f800000);
    CHECK(greeting[1] == 9 && greeting[3] == '"' && greeting[4] == 92 && greeting[zero + 5] == -1);
    CHECK(*third == 5 && large >> (60 + zero) == 15);
    SAME(vload2(1, primes), (int2)(5, 7));
}

CASE(constant_data_in_a_kernel) {
    __constant short squares[] = {0, 1, 4, 9};
    __constant char *text = "text";
    CHECK(squares[zero + 3] == 9 && text[zero + 2] == 'x' && text[4] == 0);
}

static void set_global(global int *to, int value) { *to = value; }
static void set_local(local int *to, int value) { *to = value; }
static void set_private(private int *to, int value) { *to = value; }
static __global int *following(__global int *__private *at) { return ++*at; }

CASE(pointers_into_each_space) {
    local int shared[4];
    __local int single;
    __private int own;
    global int *numbers = scratch;
    set_global(following(&numbers), 1);
    set_local(shared + 2, 2);
    set_local(&single, 3);
    set_private(&own, 4);
    CHECK(((global int *)scratch)[1] == 1 && shared[2] == 2 && single == 3 && own == 4);
    __local int *choices[2] = {&single, &shared[2]};
    CHECK(*choices[zero + 1] == 2);
    __local float tile[2][3];
    __local float (*row)[3] = tile + 1;
    (*row)[2] = 8;
    CHECK(tile[1][2] == 8);
}

CASE(local_alignment) {
    __local char odd[3];
    __local char buffer[64] __attribute__((aligned(32)));
    odd[zero] = 1;
    *(__local int8 *)buffer = (int8)(0x01010101);
    CHECK((size_t)buffer % 32 == 0 && buffer[31] == odd[0]);
}

CASE(volatile_accesses) {
    volatile __global entry *shared = scratch;
    entry value = {3, (float2)(1, 2), "no"};
    *shared = value;
    shared->id <<= 2;
    shared->at.y++;
    value = *shared;
    CHECK(value.id == 12 && value.at.y == 3 && shared->name[1] == 'o');
    volatile int counter = zero;
    CHECK(counter++ == 0 && (counter += 2) == 3);
}

__kernel void callee(__global int *to, int value) { to[get_global_id(0)] = value; }

CASE(kernel_calls_kernel) {
    callee(scratch, 6);
    CHECK(*(__global int *)scratch == 6);
}

int declared_first(int value);
inline static int halved(int value) { return value / 2; }
__attribute__((overloadable)) static int bytes_in(int value) { return 4; }
__attribute__((overloadable)) static int bytes_in(float2 value) { return 8; }

CASE(functions) {
    CHECK(declared_first(4.9f) == 3 && bytes_in(zero) == 4 && bytes_in((float2)(0)) == 8);
}

int declared_first(int value) { return halved(value) + 1; }

CASE(atomics_return_the_old_value) {
    volatile __global int *n = scratch;
    CHECK(atomic_add(n, 5) == 0 && atomic_sub(n, 7) == 5 && atomic_inc(n) == -2);
    CHECK(atomic_dec(n) == -1 && atomic_max(n, 3) == -2 && atomic_min(n, -4) == 3);
    CHECK(atomic_xchg(n, 12) == -4 && atomic_and(n, 6) == 12 && atomic_or(n, 1) == 4);
    CHECK(atomic_xor(n, 7) == 5 && atomic_cmpxchg(n, 9, 1) == 2 && atomic_cmpxchg(n, 2, -1) == 2);
    CHECK(atomic_min((volatile __global uint *)n, 3u) == UINT_MAX && *n == 3);
    __local float real;
    real = 1.5f;
    CHECK(atomic_xchg(&real, 2.5f) == 1.5f && real == 2.5f);
}

#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable

CASE(wide_atomics) {
    volatile __global long *n = scratch;
    long big = 1L << 40;
    CHECK(atom_add(n, big) == 0 && atom_sub(n, 2 * big) == big && atom_inc(n) == -big);
    CHECK(atom_dec(n) == 1 - big && atom_max(n, 3L) == -big && atom_min(n, -big) == 3);
    CHECK(atom_xchg(n, 3 * big) == -big && atom_and(n, big) == 3 * big && atom_or(n, 1L) == big);
    CHECK(atom_xor(n, big) == big + 1 && atom_cmpxchg(n, 1L, -1L) == 1 && *n == -1);
    __local ulong shared;
    shared = ULONG_MAX;
    CHECK(atom_min(&shared, 5UL) == ULONG_MAX && atom_add(&shared, 1UL) == 5 && shared == 6);
}
