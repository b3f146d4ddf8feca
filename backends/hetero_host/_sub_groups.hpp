// A sub-group is 32 fibers. Each waits at a meeting until the last of the lanes in its mask has come.

namespace hetero_host {

struct Meeting {
    unsigned waiting;
    struct { unsigned mask, source, votes; unsigned long long given, taken; } lanes[32];
};

static thread_local Meeting meetings[MAX_FIBERS / 32];

static bool is_complete(const Meeting &meeting, unsigned mask, unsigned expected) {
    if ((meeting.waiting & expected) != expected) return false;
    for (unsigned left = expected; left; left &= left - 1)
        if (meeting.lanes[__builtin_ctz(left)].mask != mask) return false;
    return true;
}

static void exchange(Meeting &meeting, unsigned present) {
    unsigned votes = 0;
    for (unsigned lane = 0; lane < 32; lane++) votes |= unsigned(meeting.lanes[lane].given != 0) << lane;
    for (unsigned left = present; left; left &= left - 1) {
        auto &lane = meeting.lanes[__builtin_ctz(left)];
        lane.taken = meeting.lanes[lane.source].given;
        lane.votes = votes & present;
    }
    meeting.waiting &= ~present;
}

__attribute__((noinline)) static auto meet_lanes(Fiber *self, unsigned mask, unsigned long long given,
                                                 unsigned source) {
    const unsigned sub_group = self->index / 32, own = self->index % 32;
    Meeting &meeting = meetings[sub_group];
    auto &lane = meeting.lanes[own];
    lane.mask = mask, lane.given = given, lane.source = source < 32 ? source : own;
    meeting.waiting |= 1u << own;
    while (meeting.waiting >> own & 1) {
        const unsigned expected = mask & self->thread->running[sub_group], later = expected & ~1u << own;
        if (is_complete(meeting, mask, expected)) exchange(meeting, expected);
        else switch_fibers(self, fiber_at(*self->thread, 32 * sub_group + __builtin_ctz(later ? later : expected)));
    }
    return lane;
}

}  // namespace hetero_host

HETERO_FUNCTION unsigned hetero_lane(hetero_item &item) {
    return ((item.local_id(2) * item.local_size(1) + item.local_id(1)) * item.local_size(0) +
            item.local_id(0)) % 32;
}

HETERO_FUNCTION unsigned hetero_ballot(hetero_item &item, unsigned lanes, bool vote) {
    return hetero_host::meet_lanes(item.fiber, lanes, vote, 0).votes;
}

HETERO_FUNCTION void hetero_sub_group_barrier(hetero_item &item) { hetero_ballot(item, ~0u, true); }

#define HETERO_SHUFFLE(name, source)                                                                 \
    template <class T> HETERO_FUNCTION T name(hetero_item &item, unsigned lanes, T x, unsigned operand) { \
        return hetero_host::meet_lanes(item.fiber, lanes, x, source).taken;                          \
    }
HETERO_SHUFFLE(hetero_shuffle, operand % 32)
HETERO_SHUFFLE(hetero_shuffle_xor, hetero_lane(item) ^ operand % 32)
HETERO_SHUFFLE(hetero_shuffle_up, hetero_lane(item) - operand % 32)
HETERO_SHUFFLE(hetero_shuffle_down, hetero_lane(item) + operand % 32)
