// A radix sort has a pass for each byte of the keys, from the lowest. In a pass, the digits of
// each tile are counted, a scan of the counts says where they go, and a group moves each tile's keys.

typedef KEY Key; // unsigned, whatever the keys' type
typedef CARGO Cargo; // the values that move along
typedef OFFSET Offset; // wide enough for the number of keys

#define DIGITS 256
#define SIGN ((Key)1 << (8 * sizeof(Key) - 1))

// One byte of a number that sorts as the key should. `flip` is all ones for a descending sort.
INLINE uint digit_of(Key key, uint shift, Key flip) {
#if defined(INFINITY_BITS)
    Key magnitude = key & ~SIGN; // so the two zeros are equal
    Key rank = magnitude > INFINITY_BITS ? ~(Key)0 : (SIGN + (key & SIGN ? -magnitude : magnitude)) ^ flip;
#elif KEYS_ARE_BOOLS
    Key rank = (key != 0) ^ flip;
#else
    Key rank = key ^ flip ^ (KEYS_ARE_SIGNED ? SIGN : 0);
#endif
    return rank >> shift & (DIGITS - 1);
}

// A key whose every digit is the highest that any key's can be.
INLINE Key last_key(Key flip) {
#if defined(INFINITY_BITS)
    return ~(Key)0;
#else
    return ~flip ^ (KEYS_ARE_SIGNED ? SIGN : 0);
#endif
}

// The counts, and the offsets that their scan gives, go by digit and then by tile.
INLINE size_t counter_of(uint digit, size_t tile, size_t tiles) { return digit * tiles + tile; }

// With NUMBERS_KEYS, each key's position goes along in place of `values`. Only a pass that
// GIVES_POSITIONS writes no keys, and its values are longs.
#if GIVES_POSITIONS
typedef long CargoOut;
#else
typedef Cargo CargoOut;
#endif

#define MOVE_PARAMETERS                                                                      \
    __global Key *restrict keys_out, __global CargoOut *restrict values_out,                 \
    __global const Key *restrict keys, __global const Cargo *restrict values,                \
    __global const Offset *restrict offsets, long size, long tiles, uint shift, Key flip
