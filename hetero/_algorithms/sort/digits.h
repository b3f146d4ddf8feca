// A radix sort has a pass for each byte of the keys, from the lowest. In a pass, each group counts
// the digits of its chunk, a scan of the counts says where they go, and each group moves its keys.

typedef KEY Key; // unsigned, whatever the keys' type
typedef CARGO Cargo; // the values that move along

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

// The counts, and the offsets that their scan gives, go by digit and then by group.
INLINE size_t counter_of(uint digit) { return digit * get_num_groups(0) + get_group_id(0); }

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
    __global const ulong *restrict offsets, long size, long chunk, uint shift, Key flip
