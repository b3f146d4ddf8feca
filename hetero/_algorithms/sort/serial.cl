#include "digits.h"

// A tile is as long as it must be for `tiles` of them to cover the keys.
INLINE long start_of(long tile, long tiles, long size) {
    return lesser(tile * ((size + tiles - 1) / tiles), size);
}

GROUP_KERNEL count_digits(__global Offset *counts, __global const Key *restrict keys, long size,
                          long tiles, uint shift, Key flip) {
    Offset own[DIGITS] = {0};
    long tile = get_group_id(0), stop = start_of(tile + 1, tiles, size);
    for (long i = start_of(tile, tiles, size); i < stop; i++)
        own[digit_of(keys[i], shift, flip)]++;
    for (uint digit = 0; digit < DIGITS; digit++)
        counts[counter_of(digit, tile, tiles)] = own[digit];
}

GROUP_KERNEL move_keys(MOVE_PARAMETERS) {
    Offset next[DIGITS];
    long tile = get_group_id(0), stop = start_of(tile + 1, tiles, size);
    for (uint digit = 0; digit < DIGITS; digit++)
        next[digit] = offsets[counter_of(digit, tile, tiles)];
    for (long i = start_of(tile, tiles, size); i < stop; i++) {
        Offset place = next[digit_of(keys[i], shift, flip)]++;
        if (!GIVES_POSITIONS)
            keys_out[place] = keys[i];
        if (HAS_CARGO)
            values_out[place] = NUMBERS_KEYS ? (Cargo)i : values[i];
    }
}
