// Reduces a run of elements with one work-item. Compilers turn each loop over WIDTH columns into
// vector instructions. No chain of operations is long, which keeps a sum's rounding error near
// that of a pairwise sum.

#include "combiner.h"

#define BLOCK (16 * WIDTH)
#define STRETCH (8 * BLOCK)

// From WIDTH to BLOCK elements, in whole rows of WIDTH.
INLINE Partial fold_block(__global const Element *data, size_t count) {
    Partial columns[WIDTH];
    for (int column = 0; column < WIDTH; column++)
        columns[column] = widen(data[column]);
    for (size_t row = WIDTH; row < count; row += WIDTH)
        for (int column = 0; column < WIDTH; column++)
            columns[column] = combine_partials(columns[column], widen(data[row + column]));
#pragma unroll
    for (int rest = WIDTH / 2; rest > 0; rest /= 2)
        for (int column = 0; column < rest; column++)
            columns[column] = combine_partials(columns[column], columns[column + rest]);
    return columns[0];
}

INLINE Total fold_alone(__global const Element *data, uint count) {
    uint in_rows = count - count % WIDTH;
    Total total = identity();
    for (uint start = 0; start < in_rows;) {
        Total stretch = identity();
        for (uint stop = lesser(start + STRETCH, in_rows); start < stop; start += BLOCK)
            stretch = combine(stretch, fold_block(data + start, lesser(stop - start, BLOCK)));
        total = combine(total, stretch);
    }
    return combine(total, fold_elements(data + in_rows, count - in_rows));
}
