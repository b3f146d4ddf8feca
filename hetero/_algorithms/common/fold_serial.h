// Reduces a run of values with one work-item. Compilers turn each loop over WIDTH columns into
// vector instructions. No chain of operations is long, which keeps a sum's rounding error near
// that of a pairwise sum.

#include "combiner.h"

#define BLOCK (16 * WIDTH)
#define STRETCH (8 * BLOCK)

// From WIDTH to BLOCK values, in whole rows of WIDTH.
INLINE Partial fold_block(long first, size_t count SOURCE) {
#if COMMUTES
    Partial columns[WIDTH];
    for (int column = 0; column < WIDTH; column++)
        columns[column] = AT(first + column);
    for (size_t row = WIDTH; row < count; row += WIDTH)
        for (int column = 0; column < WIDTH; column++)
            columns[column] = combine_partials(columns[column], AT(first + row + column));
    UNROLLED (int rest = WIDTH / 2; rest > 0; rest /= 2)
        for (int column = 0; column < rest; column++)
            columns[column] = combine_partials(columns[column], columns[column + rest]);
    return columns[0];
#else
    Total total = identity();
    for (size_t row = 0; row < count; row += WIDTH)
        total = combine(total, fold_in_order(first + row, WIDTH SOURCE_NAMES));
    return total;
#endif
}

INLINE Total fold_alone(long first, uint count SOURCE) {
    uint in_rows = count - count % WIDTH;
    Total total = identity();
    for (uint start = 0; start < in_rows;) {
        Total stretch = identity();
        for (uint stop = lesser(start + STRETCH, in_rows); start < stop; start += BLOCK)
            stretch = combine(stretch,
                              fold_block(first + start, lesser(stop - start, BLOCK) SOURCE_NAMES));
        total = combine(total, stretch);
    }
    return combine(total, fold_in_order(first + in_rows, count - in_rows SOURCE_NAMES));
}
