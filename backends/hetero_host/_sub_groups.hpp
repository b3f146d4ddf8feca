// A sub-group is 32 fibers. Each waits at a meeting until all the lanes in its mask have come, and
// the last of them works out what each takes away.

namespace hetero_host {

struct Lane {
    unsigned mask, source;
    char given[8], taken[8];
};

struct Meeting {
    unsigned waiting;
    Lane lanes[32];
};

static thread_local Meeting meetings[MAX_FIBERS / 32];

enum Shape { reduce, scan_inclusive, scan_exclusive };

template <class T> static inline void store(char *address, T value) {
    __builtin_memcpy(address, &value, sizeof value);
}

template <class Visit> static inline void for_lanes(unsigned lanes, Visit visit) {
    for (; lanes; lanes &= lanes - 1) visit(__builtin_ctz(lanes));
}

// Gives the lanes that have met to the last of them, and 0 to the others once it has moved on.
static inline unsigned wait_for_lanes(Fiber *self, Meeting &meeting, unsigned mask) {
    const unsigned sub_group = self->index / 32, own = self->index % 32;
    meeting.lanes[own].mask = mask;
    meeting.waiting |= 1u << own;
    while (meeting.waiting >> own & 1) {
        const unsigned expected = mask & self->thread->running[sub_group];
        bool is_complete = (meeting.waiting & expected) == expected;
        // Some may still be at a meeting of their own.
        if (is_complete) for_lanes(expected, [&](int i) { is_complete &= meeting.lanes[i].mask == mask; });
        if (is_complete) {
            meeting.waiting &= ~expected;
            return expected;
        }
        const unsigned later = expected & ~1u << own;
        switch_fibers(self, fiber_at(*self->thread, 32 * sub_group + __builtin_ctz(later ? later : expected)));
    }
    return 0;
}

template <class T, class Share>
static inline T meet_lanes(hetero_item &item, unsigned mask, T given, unsigned source, Share share) {
    Meeting &meeting = meetings[item.fiber->index / 32];
    Lane &own = meeting.lanes[item.fiber->index % 32];
    store(own.given, given);
    own.source = source < 32 ? source : item.fiber->index % 32;
    if (unsigned present = wait_for_lanes(item.fiber, meeting, mask)) share(meeting.lanes, present);
    return load<T>(own.taken);
}

}  // namespace hetero_host

HETERO_FUNCTION unsigned hetero_lane(hetero_item &item) {
    const size_t row = item.local_id(2) * item.local_size(1) + item.local_id(1);
    return (row * item.local_size(0) + item.local_id(0)) % 32;
}

HETERO_FUNCTION unsigned hetero_ballot(hetero_item &item, unsigned mask, bool vote) {
    using namespace hetero_host;
    return meet_lanes<unsigned>(item, mask, vote, 0, [](Lane *lanes, unsigned present) {
        unsigned votes = 0;
        for_lanes(present, [&](int i) { votes |= load<unsigned>(lanes[i].given) << i; });
        for_lanes(present, [&](int i) { store(lanes[i].taken, votes); });
    });
}

HETERO_FUNCTION void hetero_sub_group_barrier(hetero_item &item) { hetero_ballot(item, ~0u, true); }

template <class T> HETERO_FUNCTION T hetero_read_lane(hetero_item &item, unsigned mask, T x, unsigned source) {
    using namespace hetero_host;
    return meet_lanes(item, mask, x, source, [](Lane *lanes, unsigned present) {
        for_lanes(present, [&](int i) { store(lanes[i].taken, load<T>(lanes[lanes[i].source].given)); });
    });
}

#define HETERO_SHUFFLE(name, source)                                                                    \
    template <class T> HETERO_FUNCTION T name(hetero_item &item, unsigned mask, T x, unsigned operand) { \
        return hetero_read_lane(item, mask, x, source);                                                 \
    }
HETERO_SHUFFLE(hetero_shuffle, operand % 32)
HETERO_SHUFFLE(hetero_shuffle_xor, hetero_lane(item) ^ operand % 32)
HETERO_SHUFFLE(hetero_shuffle_up, hetero_lane(item) - operand % 32)
HETERO_SHUFFLE(hetero_shuffle_down, hetero_lane(item) + operand % 32)

// One meeting, where shuffles would take five or six.
template <hetero_host::Shape Wanted, class T, class Combine>
HETERO_FUNCTION T hetero_fold(hetero_item &item, T x, T identity, Combine combine) {
    using namespace hetero_host;
    return meet_lanes(item, ~0u, x, 0, [&](Lane *lanes, unsigned present) {
        T total = identity;
        for_lanes(present, [&](int i) {
            const T before = total;
            total = combine(before, load<T>(lanes[i].given));
            store(lanes[i].taken, Wanted == scan_exclusive ? before : total);
        });
        if (Wanted == reduce) for_lanes(present, [&](int i) { store(lanes[i].taken, total); });
    });
}
