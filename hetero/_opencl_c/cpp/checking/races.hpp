// Finds races, reads of unwritten __local memory, and barriers that only some work-items reach.
// The target runs one work-item of a launch at a time, and a whole group on one thread.

#define HETERO_SEES_RACES

namespace check {

// An access that is remembered. Work-items are numbered from 1, group after group.
struct mark { uint item, time, site : 30, is_atomic : 1, is_write : 1; };

// `second` is another's read, or store of the same value, which `read`'s own work-item must not spoil.
// `released` is the time of the latest fence that came before an atomic write here.
struct cell { mark write, read, second, update; uint released; };

// A page's cells are as wide as the narrowest access to it so far.
struct page { cell *cells; ulong cell_bytes; };

// What the work-items of a launch have done to memory.
struct history {
    static constexpr ulong page_bits = 10, page_bytes = 1 << page_bits, level_bits = 11;
    uint clock;
    void *root;

    // Null, once there is no more room.
    page *page_at(ulong address, ulong cell_bytes) {
        void **node = &root;
        for (int shift = page_bits + 3 * level_bits; shift >= int(page_bits); shift -= level_bits) {
            if (!*node && !(*node = hetero_scratch(sizeof(void *) << level_bits))) return nullptr;
            node = (void **)*node + (address >> shift & ((1 << level_bits) - 1));
        }
        if (!*node && !(*node = hetero_scratch(sizeof(page)))) return nullptr;
        page &found = *(page *)*node;
        if (found.cells && found.cell_bytes <= cell_bytes) return &found;
        cell *finer = (cell *)hetero_scratch(page_bytes / cell_bytes * sizeof(cell));
        if (!finer) return nullptr;
        for (ulong at = 0; found.cells && at < page_bytes; at += cell_bytes)
            finer[at / cell_bytes] = found.cells[at / found.cell_bytes];
        return &(found = {finer, cell_bytes});
    }
};

// What a work-item, or all who have met at a barrier, can count on.
struct knowledge { uint acquired, released; };

// The barriers of a work-group or of a sub-group. A sub-group's other functions do not order memory.
struct meeting {
    uint size, waiting, finished, met_at;
    knowledge known;
    uint acquired_by_any;
    bool is_fenced, is_barrier;
    act waiter, ended;
    uint away_in;  // of a sub-group: the last `round` of the whole group that it has had a lane wait in

    uint round() const { return met_at + 1; }

    void arrive(knowledge brought) {
        waiting++;
        acquired_by_any = cl_max(acquired_by_any, brought.acquired);
        is_fenced |= brought.released > met_at;
    }

    void end_if_complete(uint &clock) {
        if (!waiting || waiting + finished < size) return;
        waiting = 0;
        if (!is_barrier) return;
        met_at = ++clock;
        known = {acquired_by_any, is_fenced ? met_at : known.released};
        is_fenced = false;
    }
};

struct group_state {
    static constexpr uint lanes = 32, most_sub_groups = 32;
    ulong serial, first;
    meeting whole, parts[most_sub_groups];
    bool is_stuck;  // some wait for their sub-group, and some of that for the whole group
};

// One work-item's part in all this.
struct watch {
    static constexpr uint last_time = ~0u - 2, polls_in_a_turn = 4096;
    hetero_item *item;
    report *found;
    history *past;
    group_state *group;
    meeting *part;
    uint id, polls;
    knowledge known;

    void start(hetero_item &own, sheet &given) {
        HETERO_LOCAL group_state state;
        if (!given.history) given.history = hetero_scratch(sizeof(history));
        const ulong size = ulong(own.local_size(0)) * own.local_size(1) * own.local_size(2);
        const ulong row = own.group_id(2) * own.num_groups(1) + own.group_id(1);
        const ulong first = (row * own.num_groups(0) + own.group_id(0)) * size + 1;
        *this = {&own, &given.found, first + size <= ~0u ? (history *)given.history : nullptr, &state};
        if (state.serial != given.serial || state.first != first) {
            state = {given.serial, first, {uint(size)}};
            for (uint at = 0; at < state.most_sub_groups && at * state.lanes < size; at++)
                state.parts[at].size = cl_min<ulong>(size - at * state.lanes, state.lanes);
        }
        id = first + local_linear_id(own);
        part = &state.parts[local_linear_id(own) / state.lanes % state.most_sub_groups];
    }

    bool is_on() {
        if (past && past->clock < last_time) return true;
        found->is_partial = true;
        return false;
    }

    void fence() { if (is_on()) known.released = ++past->clock; }

    // False once the group is stuck. Those that wait are then let go by the others' ending.
    __attribute__((noinline)) bool arrive(meeting &at, bool is_barrier, uint site) {
        if (!is_on()) return true;
        if (group->is_stuck) return false;
        const act own{0, site, id_of(*item)};
        meeting &whole = group->whole;
        const bool is_whole = &at == &whole;
        if (is_whole ? part->waiting : part->away_in == whole.round()) {
            file(other_barrier, own, is_whole ? part->waiter : whole.waiter);
            group->is_stuck = true;
            return false;
        }
        if (is_whole) part->away_in = whole.round();
        if (at.finished && is_barrier) file(lone_barrier, own, at.ended);
        else if (at.waiting && at.waiter.site != site) file(other_barrier, own, at.waiter);
        if (!at.waiting) at.waiter = own, at.is_barrier = is_barrier;
        at.arrive(all_known());
        at.end_if_complete(past->clock);
        return true;
    }

    __attribute__((noinline)) void finish() {
        if (is_on() && !group->is_stuck) leave(*part), leave(group->whole);
    }

    void leave(meeting &at) {
        if (!at.finished++) {
            at.ended = {0, 0, id_of(*item)};
            for (uint each = 0; at.is_barrier && each < at.waiting; each++) file(lone_barrier, at.waiter, at.ended);
        }
        at.end_if_complete(past->clock);
    }

    // It may be waiting for a work-item of another group.
    void poll() { if (++polls % polls_in_a_turn == 0) hetero_let_others_run(); }

    // Call it after the access. For a plain write, `before` has the bytes that were there.
    __attribute__((noinline)) void note(object of, slong offset, ulong bytes, uint how, uint site, const char *before) {
        if (!is_on()) return;
        const ulong start = ulong(of.start) + offset, widths = start | bytes | 16;
        const bool is_local = of.space() == in_local;
        const mark own{id, past->clock, site, (how & is_atomic) != 0, (how & writes) != 0};
        mark rival{};
        bool is_written = !is_local || !(how & reads);
        for (ulong at = 0; at < bytes;) {
            const page *held = past->page_at(start + at, widths & -widths);
            if (!held) return void(found->is_partial = true);
            cell &here = held->cells[(start + at) % history::page_bytes >> __builtin_ctz(held->cell_bytes)];
            const uint user = here.write.item | here.update.item ? cl_max(here.write.item, here.update.item) : here.read.item;
            if (is_local && !is_in_group(user)) here = {};
            is_written |= here.write.item | here.update.item;
            const bool repeats = before && here.write.item &&
                                 !__builtin_memcmp(before + at, (char *)start + at, held->cell_bytes);
            if (own.is_atomic) synchronise(here, how);
            if (const mark *other = conflict(here, how, repeats); other && !rival.item) rival = *other;
            remember(here, own, how, repeats);
            at += held->cell_bytes;
        }
        if (!rival.item && is_written) return;
        const uint rival_how = (rival.is_write ? writes : reads) | (rival.is_atomic ? is_atomic : 0);
        const act other{rival_how, rival.site, rival.item ? id_of_number(rival.item) : triple{}};
        if (file(rival.item ? race : unwritten, {how, site, id_of(*item)}, other)) file_place(*found, of, offset, bytes);
    }

    // A store that `repeats` the value which another has stored changes nothing for anyone.
    const mark *conflict(const cell &here, uint how, bool repeats) const {
        const bool is_plain = !(how & is_atomic);
        if (is_plain && !follows(here.update)) return &here.update;
        if (repeats) return nullptr;
        if (!follows(here.write)) return &here.write;
        const auto is_spoilt = [&](const mark &other) { return (is_plain || !other.is_atomic) && !follows(other); };
        if (!(how & writes)) return nullptr;
        return is_spoilt(here.read) ? &here.read : is_spoilt(here.second) ? &here.second : nullptr;
    }

    // Of accesses that do not conflict, the oldest stays until it is known to be over.
    void remember(cell &here, mark own, uint how, bool repeats) const {
        if (!(how & writes)) {
            if (follows(here.read) || (here.read.is_atomic && !own.is_atomic)) here.read = own;
            else if (follows(here.second) || share_a_sub_group(here.second.item, here.read.item)) here.second = own;
        } else if (own.is_atomic) {
            if (follows(here.update)) here.update = own;
        } else {
            if (!repeats) here.read = here.second = here.update = {};
            else if (!follows(here.write)) here.second = here.write;
            here.write = own;
        }
    }

    // Whoever sees an atomic write that followed a fence is taken to see all that came before it.
    void synchronise(cell &here, uint how) {
        if (how & reads) known.acquired = cl_max(known.acquired, here.released);
        if (how & writes) here.released = cl_max(here.released, all_known().released);
    }

    knowledge all_known() const {
        const knowledge &whole = group->whole.known;
        return {cl_max(known.acquired, cl_max(part->known.acquired, whole.acquired)),
                cl_max(known.released, cl_max(part->known.released, whole.released))};
    }

    bool is_in_group(uint other) const { return other - group->first < group->whole.size; }

    bool share_a_sub_group(uint one, uint other) const {
        return is_in_group(one) && (one - group->first) / group->lanes == (other - group->first) / group->lanes;
    }

    bool follows(const mark &other) const {
        if (!other.item || other.item == id) return true;
        if (is_in_group(other.item)) {
            if (other.time < group->whole.met_at) return true;
            if (other.time < part->met_at && share_a_sub_group(id, other.item)) return true;
        }
        return other.time < all_known().acquired;
    }

    triple id_of_number(uint number) const {
        ulong which = (number - 1) / group->whole.size, within = (number - 1) % group->whole.size;
        triple global;
        for (uint d = 0; d < 3; which /= item->num_groups(d), within /= item->local_size(d), d++)
            global.s[d] = item->global_offset(d) + which % item->num_groups(d) * item->local_size(d) + within % item->local_size(d);
        return global;
    }

    __attribute__((noinline)) bool file(fault kind, act own, act other) {
        found->counts[rank_of(kind)]++;
        if (!claim(*found, kind, own)) return false;
        file_act(found->other_act, other);
        return true;
    }
};

}  // namespace check
