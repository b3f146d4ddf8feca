// A group has a work-item for each digit. It goes through its chunk in tiles, and sorts each tile in
// local memory, so that the keys of one digit are written as a run.

#include "../common/teams.h"
#include "digits.h"

#define TILE (GROUP * ITEMS)

GROUP_KERNEL count_digits(__global uint *counts, __global const Key *restrict keys, long size,
                          long chunk, uint shift, Key flip) {
    __local uint own[DIGITS];
    uint item = get_local_id(0), count = lesser(size - get_group_id(0) * chunk, chunk), start = item;
    keys += get_group_id(0) * chunk;
    own[item] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (; start + TILE - GROUP < count; start += TILE) {
        Key batch[ITEMS];
        UNROLLED (uint i = 0; i < ITEMS; i++)
            batch[i] = keys[start + i * GROUP];
        UNROLLED (uint i = 0; i < ITEMS; i++)
            atomic_inc(own + digit_of(batch[i], shift, flip));
    }
    for (; start < count; start += GROUP)
        atomic_inc(own + digit_of(keys[start], shift, flip));
    barrier(CLK_LOCAL_MEM_FENCE);
    counts[counter_of(item)] = own[item];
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
    ulong bases[DIGITS];      // what takes a place in the tile to one in the output
} Shared;

// Turns the teams' counts of this work-item's digit into places, and returns their sum.
INLINE uint place_digit(__local Shared *shared, ulong next) {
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
    return count;
}

// `next` is where the next key with this work-item's digit goes. Returns how many the tile has.
INLINE uint move_tile(__local Shared *shared, long first, uint count, ulong next, MOVE_PARAMETERS) {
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

    uint places[ITEMS]; // each has a digit in its upper half
    UNROLLED (uint i = 0; i < ITEMS; i++) {
        uint digit = digit_of(own_keys[i], shift, flip);
        places[i] = digit << 16 | rank_in_team(digit, lane, seen, shared->stage.lanes_with[team]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    uint moved = place_digit(shared, next);
    barrier(CLK_LOCAL_MEM_FENCE);

    UNROLLED (uint i = 0; i < ITEMS; i++) {
        places[i] = seen[places[i] >> 16] + (places[i] & 0xffff);
        shared->stage.keys[places[i]] = own_keys[i];
    }
    Cargo own_values[ITEMS];
    UNROLLED (uint i = 0; i < ITEMS * HAS_CARGO; i++)
        if (is_full || own + i * TEAM < count)
            own_values[i] = NUMBERS_KEYS ? (Cargo)(first + own + i * TEAM) : values[i * TEAM];
    barrier(CLK_LOCAL_MEM_FENCE);

    keys_out += item, values_out += item;
    UNROLLED (uint i = 0; i < ITEMS; i++) {
        Key key = shared->stage.keys[i * GROUP + item];
        uint digit = digit_of(key, shift, flip);
        places[i] |= digit << 16;
        if (!GIVES_POSITIONS && (is_full || i * GROUP + item < count))
            (keys_out + shared->bases[digit])[i * GROUP] = key;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
#if HAS_CARGO
    UNROLLED (uint i = 0; i < ITEMS; i++)
        shared->stage.values[places[i] & 0xffff] = own_values[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLLED (uint i = 0; i < ITEMS; i++)
        if (is_full || i * GROUP + item < count)
            (values_out + shared->bases[places[i] >> 16])[i * GROUP] = shared->stage.values[i * GROUP + item];
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    return moved;
}

#define MOVE_ARGUMENTS keys_out, values_out, keys, values, offsets, size, chunk, shift, flip

GROUP_KERNEL move_keys(MOVE_PARAMETERS) {
    __local Shared shared;
    ulong next = offsets[counter_of(item_id())];
    long first = get_group_id(0) * chunk, stop = lesser(first + chunk, size);
    for (; first + TILE <= stop; first += TILE)
        next += move_tile(&shared, first, TILE, next, MOVE_ARGUMENTS);
    if (first < stop)
        move_tile(&shared, first, stop - first, next, MOVE_ARGUMENTS);
}
