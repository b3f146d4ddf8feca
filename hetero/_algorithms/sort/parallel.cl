// A group has a work-item for each digit. It sorts one tile in local memory, so that the keys of one
// digit are written as a run. Groups that run together then write runs that adjoin, which a cache
// joins. A group that went through several tiles took nearly twice as long.

#include "../common/teams.h"
#include "digits.h"

#define TILE (GROUP * ITEMS)

typedef struct __attribute__((aligned(16))) {
    Offset each[COUNTED];
} Counts;

// A group counts COUNTED tiles, so that it writes whole stretches. `tiles` is a multiple of that.
GROUP_KERNEL count_digits(__global Offset *counts, __global const Key *restrict keys, long size,
                          long tiles, uint shift, Key flip) {
    __local uint own[COUNTED][DIGITS];
    uint item = get_local_id(0);
    long first = get_group_id(0) * COUNTED;
    uint count = lesser(size - first * TILE, COUNTED * TILE), tile = 0;
    keys += first * TILE;
    UNROLLED (uint i = 0; i < COUNTED; i++)
        own[i][item] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll 1
    for (; tile < count / TILE; tile++) {
        Key batch[ITEMS];
        UNROLLED (uint i = 0; i < ITEMS; i++)
            batch[i] = (keys + tile * TILE + item)[i * GROUP];
        UNROLLED (uint i = 0; i < ITEMS; i++)
            atomic_inc(own[tile] + digit_of(batch[i], shift, flip));
    }
    for (uint i = tile * TILE + item; i < count; i += GROUP)
        atomic_inc(own[tile] + digit_of(keys[i], shift, flip));
    barrier(CLK_LOCAL_MEM_FENCE);
    Counts found;
    UNROLLED (uint i = 0; i < COUNTED; i++)
        found.each[i] = own[i][item];
    *(__global Counts *)(counts + counter_of(item, first, tiles)) = found;
}

// How many keys of this digit the team has had before, in earlier calls and in lower lanes.
// `lanes_with` is for marking the lanes of each digit, and is left as zeros.
INLINE uint rank_in_team(uint digit, uint lane, __local uint *seen, __local uint *lanes_with) {
#if HAS_SUB_GROUPS
    if (TEAMS_ARE_SUB_GROUPS) {
        // Lane n finds the lanes whose low five bits are n, and those whose high three are n % 8.
        uint low = ~0u, high = ~0u;
        uint one = get_work_dim(); // NVRTC would test a constant's bit in three steps
        UNROLLED (uint bit = 0; bit < 5; bit++)
            low &= sub_group_ballot(digit & one << bit).x ^ ((lane >> bit & 1) - 1);
        UNROLLED (uint bit = 0; bit < 3; bit++)
            high &= sub_group_ballot(digit & one << (5 + bit)).x ^ ((lane >> bit & 1) - 1);
        uint peers = sub_group_shuffle(low, digit % TEAM) & sub_group_shuffle(high, digit / TEAM);
        uint rank = seen[digit] + popcount(peers & ((1u << lane) - 1));
        sub_group_barrier(CLK_LOCAL_MEM_FENCE);
        if (peers >> lane == 1)
            seen[digit] = rank + 1;
        sub_group_barrier(CLK_LOCAL_MEM_FENCE);
        return rank;
    }
#endif
    atomic_or(lanes_with + digit, 1u << lane);
    barrier(CLK_LOCAL_MEM_FENCE);
    uint peers = lanes_with[digit], rank = seen[digit] + popcount(peers & ((1u << lane) - 1));
    barrier(CLK_LOCAL_MEM_FENCE);
    if (peers >> lane == 1) {
        seen[digit] = rank + 1;
        lanes_with[digit] = 0;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return rank;
}

typedef struct {
    union {
        uint lanes_with[TEAMS][DIGITS];
        Total scratch[SCAN_SCRATCH(1)];
        Key keys[TILE];
        Cargo values[TILE];
    } stage;
    uint seen[TEAMS][DIGITS]; // counts, and then where each team's keys start in the tile
    Offset bases[DIGITS];     // what takes a place in the tile to one in the output
} Shared;

// Turns the teams' counts of this work-item's digit into places.
INLINE void place_digit(__local Shared *shared, Offset next) {
    uint digit = item_id(), starts[TEAMS], count = 0;
    UNROLLED (uint team = 0; team < TEAMS; team++) {
        starts[team] = count;
        count += shared->seen[team][digit];
    }
    Total before = count;
    scan_group(&before, 1, shared->stage.scratch);
    UNROLLED (uint team = 0; team < TEAMS; team++)
        shared->seen[team][digit] = before + starts[team];
    shared->bases[digit] = next - before;
}

// `next` is where the next key with this work-item's digit goes.
INLINE void move_tile(__local Shared *shared, long first, uint count, Offset next, MOVE_PARAMETERS) {
    uint item = item_id(), lane = item % TEAM, team = item / TEAM, own = team * TEAM * ITEMS + lane;
    __local uint *seen = shared->seen[team];
    bool is_full = count == TILE;
    keys += first + own, values += first + own;
    Key own_keys[ITEMS];
    UNROLLED (uint i = 0; i < ITEMS; i++) // what is past the end sorts last, and is not written
        own_keys[i] = is_full || own + i * TEAM < count ? keys[i * TEAM] : last_key(flip);
    UNROLLED (uint other = 0; other < TEAMS; other++) {
        shared->seen[other][item] = 0;
        if (!TEAMS_ARE_SUB_GROUPS)
            shared->stage.lanes_with[other][item] = 0;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    uint places[ITEMS]; // at first, a digit in the upper half and a rank in the lower
    UNROLLED (uint i = 0; i < ITEMS; i++) {
        uint digit = digit_of(own_keys[i], shift, flip);
        places[i] = digit << 16 | rank_in_team(digit, lane, seen, shared->stage.lanes_with[team]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    place_digit(shared, next);
    barrier(CLK_LOCAL_MEM_FENCE);

    UNROLLED (uint i = 0; i < ITEMS; i++) {
        places[i] = seen[places[i] >> 16] + (places[i] & 0xffff);
        shared->stage.keys[places[i]] = own_keys[i];
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    // Unrolled whole, or with the values loaded sooner, these leave registers for only one group.
    __local uchar *digits = (__local uchar *)shared->seen; // which is free by now
#pragma unroll 8
    for (uint at = item; at < TILE + item; at += GROUP) {
        Key key = shared->stage.keys[at];
        uint digit = digit_of(key, shift, flip);
        if (HAS_CARGO)
            digits[at] = digit;
        if (!GIVES_POSITIONS && (is_full || at < count))
            keys_out[shared->bases[digit] + at] = key;
    }
#if HAS_CARGO
    Cargo own_values[ITEMS];
    UNROLLED (uint i = 0; i < ITEMS; i++)
        if (is_full || own + i * TEAM < count)
            own_values[i] = NUMBERS_KEYS ? (Cargo)(first + own + i * TEAM) : values[i * TEAM];
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLLED (uint i = 0; i < ITEMS; i++)
        shared->stage.values[places[i]] = own_values[i];
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll 8
    for (uint at = item; at < TILE + item; at += GROUP)
        if (is_full || at < count)
            values_out[shared->bases[digits[at]] + at] = shared->stage.values[at];
#endif
}

#define MOVE_ARGUMENTS keys_out, values_out, keys, values, offsets, size, tiles, shift, flip

GROUP_KERNEL move_keys(MOVE_PARAMETERS) {
    __local Shared shared;
    long tile = get_group_id(0), first = tile * TILE;
    Offset next = offsets[counter_of(item_id(), tile, tiles)];
    if (first + TILE <= size)
        move_tile(&shared, first, TILE, next, MOVE_ARGUMENTS);
    else
        move_tile(&shared, first, size - first, next, MOVE_ARGUMENTS);
}
