#include "digits.h"

GROUP_KERNEL count_digits(__global uint *counts, __global const Key *restrict keys, long size,
                          long chunk, uint shift, Key flip) {
    uint own[DIGITS] = {0};
    long first = get_group_id(0) * chunk, stop = lesser(first + chunk, size);
    for (long i = first; i < stop; i++)
        own[digit_of(keys[i], shift, flip)]++;
    for (uint digit = 0; digit < DIGITS; digit++)
        counts[counter_of(digit)] = own[digit];
}

GROUP_KERNEL move_keys(MOVE_PARAMETERS) {
    ulong next[DIGITS];
    for (uint digit = 0; digit < DIGITS; digit++)
        next[digit] = offsets[counter_of(digit)];
    long first = get_group_id(0) * chunk, stop = lesser(first + chunk, size);
    for (long i = first; i < stop; i++) {
        ulong place = next[digit_of(keys[i], shift, flip)]++;
        if (!GIVES_POSITIONS)
            keys_out[place] = keys[i];
        if (HAS_CARGO)
            values_out[place] = NUMBERS_KEYS ? (Cargo)i : values[i];
    }
}
