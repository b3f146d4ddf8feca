// Sub-groups are runs of 32 work-items, in the order of their linear ids. The last may be shorter.

constexpr uint lane_count = 32, all_lanes = ~0u;

HETERO_FUNCTION uint sub_group_id(hetero_item &item) { return local_linear_id(item) / lane_count; }
HETERO_FUNCTION uint sub_group_count(hetero_item &item) {
    return (group_size(item) + lane_count - 1) / lane_count;
}
HETERO_FUNCTION uint sub_group_size(hetero_item &item) {
    return cl_min(group_size(item) - sub_group_id(item) * lane_count, lane_count);
}

// Leaves in `lanes` those that go the same way as this one.
HETERO_FUNCTION bool branch(hetero_item &item, uint &lanes, bool is_taken) {
    uint taking = hetero_ballot(item, lanes, is_taken);
    lanes = is_taken ? taking : lanes & ~taking;
    return is_taken;
}

enum shuffle { from_lane, by_xor, upwards, downwards };

template <shuffle How, class T>
HETERO_FUNCTION T shuffled(hetero_item &item, uint lanes, T x, uint operand) {
    if constexpr (sizeof(T) > 8) {
        words<T> parts = as<words<T>>(x);
        for (auto &part : parts.s) part = shuffled<How>(item, lanes, part, operand);
        return as<T>(parts);
    } else {
        typename word<sizeof(T) < 8 ? 4 : 8>::type bits = as<bits_of<T>>(x);
        if constexpr (How == from_lane) bits = hetero_shuffle(item, lanes, bits, operand);
        if constexpr (How == by_xor) bits = hetero_shuffle_xor(item, lanes, bits, operand);
        if constexpr (How == upwards) bits = hetero_shuffle_up(item, lanes, bits, operand);
        if constexpr (How == downwards) bits = hetero_shuffle_down(item, lanes, bits, operand);
        return as<T>(bits_of<T>(bits));
    }
}

// Joins to a lane's total that of the lane so far below, if there is one.
template <class T, class Combine>
HETERO_FUNCTION T scan_step(hetero_item &item, T total, uint distance, Combine combine) {
#ifdef HETERO_HAS_SCAN_STEP
    if constexpr (sizeof(T) == 4) {
        const auto join = [&](uint below) { return as<uint>(T(combine(as<T>(below), total))); };
        return as<T>(hetero_scan_step(as<uint>(total), distance, join));
    }
#endif
    const T below = shuffled<upwards>(item, all_lanes, total, distance);
    return hetero_lane(item) >= distance ? T(combine(below, total)) : total;
}

enum fold { reduce, scan_inclusive, scan_exclusive };

template <fold Shape, class T, class Combine>
HETERO_FUNCTION T sub_group_fold(hetero_item &item, T x, T identity, Combine combine) {
    // The shuffles do not wait for the vote, and are wasted if lanes are missing.
    uint present = hetero_ballot(item, all_lanes, true), lane = hetero_lane(item);
    T total = x;
    if constexpr (Shape == reduce) {
        HETERO_UNROLL(unroll) for (uint step = lane_count / 2; step; step /= 2)
            total = combine(total, shuffled<by_xor>(item, all_lanes, total, step));
    } else {
        HETERO_UNROLL(unroll) for (uint step = 1; step < lane_count; step *= 2)
            total = scan_step(item, total, step, combine);
        if constexpr (Shape == scan_exclusive) {
            T below = shuffled<upwards>(item, all_lanes, total, 1);
            total = lane ? below : identity;
        }
    }
    // A scan does not mind if the last lanes are missing.
    if (__builtin_expect(Shape == reduce ? present == all_lanes : !(present & (present + 1)), 1))
        return total;
    total = identity;
    uint stop = Shape == reduce ? lane_count : lane + (Shape == scan_inclusive);
    HETERO_UNROLL(unroll 1) for (uint other = 0; present; ++other, present /= 2) {
        if (present & 1) {
            T theirs = shuffled<from_lane>(item, all_lanes, x, other);
            if (other < stop) total = combine(total, theirs);
        }
    }
    return total;
}

// One for each sub-group of the largest group. Each use ends with a barrier, which frees them.
HETERO_FUNCTION ulong *scratch() {
    HETERO_LOCAL ulong slots[lane_count];
    return slots;
}

template <fold Shape, class T, class Combine>
HETERO_FUNCTION T work_group_fold(hetero_item &item, T x, T identity, Combine combine) {
    T *totals = (T *)scratch(), own = sub_group_fold<Shape>(item, x, identity, combine);
    // Any work-items may have returned, even a whole sub-group.
    bool is_last = hetero_ballot(item, all_lanes, true) >> hetero_lane(item) == 1;
    for (uint i = 0; is_last && i < sub_group_count(item); ++i) totals[i] = identity;
    item.barrier();
    if (is_last) totals[sub_group_id(item)] = Shape == scan_exclusive ? combine(own, x) : own;
    item.barrier();
    uint count = Shape == reduce ? sub_group_count(item) : sub_group_id(item);
    T before = identity;
    for (uint i = 0; i < count; ++i) before = combine(before, totals[i]);
    item.barrier();
    return Shape == reduce ? before : combine(before, own);
}

template <class T> HETERO_FUNCTION int work_group_any(hetero_item &item, T x) {
    return work_group_fold<reduce, int>(item, x != 0, 0, [](int a, int b) { return a | b; });
}

template <class T>
HETERO_FUNCTION T work_group_broadcast(hetero_item &item, T value, ulong x, ulong y = 0, ulong z = 0) {
    if (local_linear_id(item) == (z * item.local_size(1) + y) * item.local_size(0) + x)
        *(T *)scratch() = value;
    item.barrier();
    value = *(T *)scratch();
    item.barrier();
    return value;
}
