// The types and the operation, from the macros of `combiner.py`.
//
// An Element is what memory holds. A few hundred of them combine into a Partial, which is kept
// narrow for speed, and any number into a Total. The caller gets a Result.

#ifndef COMBINER_H
#define COMBINER_H

typedef ELEMENT Element;
typedef VALUE Value;
typedef RESULT Result;

#ifdef BEATS
// For argmin and argmax. As in NumPy, a NaN wins, and the first of equals.
typedef struct {
    long index;
    Value value;
} Candidate;

INLINE Candidate partial_of(Value value, long index) { return (Candidate){index, value}; }
INLINE Result result_of(Candidate total) { return total.index; }
INLINE Candidate COMBINE(Candidate a, Candidate b) {
    bool a_wins = (a.value BEATS b.value) | ((a.value != a.value) & (b.value == b.value));
    bool b_wins = (b.value BEATS a.value) | ((b.value != b.value) & (a.value == a.value));
    return a_wins | (!b_wins & (a.index < b.index)) ? a : b;
}
#else
INLINE PARTIAL partial_of(Value value, long index) { return value; }
INLINE Result result_of(TOTAL total) { return STORE(total); }
#endif

typedef PARTIAL Partial;
typedef TOTAL Total;

INLINE Total identity(void) { return partial_of(NEUTRAL, LONG_MAX); }
INLINE Total combine(Total a, Total b) { return COMBINE(a, b); }
INLINE Partial combine_partials(Partial a, Partial b) { return COMBINE(a, b); }

// The values come from an expression, or else from an array.
#ifndef SOURCE
#define IS_ARRAY 1
#define SOURCE , __global const POINTEE *restrict data
#define SOURCE_NAMES , data
#define VALUE_AT(index) LOAD(((__global const Element *)data)[index])
#endif

INLINE Partial partial_at(long index SOURCE) { return partial_of(VALUE_AT(index), index); }
#define AT(index) partial_at(index SOURCE_NAMES)

INLINE Total fold_in_order(long first, uint count SOURCE) {
    Total total = identity();
    for (uint i = 0; i < count; i++)
        total = combine(total, AT(first + i));
    return total;
}

#endif
