// The sheet, on which a launch is told of its arguments and writes its report.
// It mirrors _queues/checking/sheets.py.

namespace check {

// How memory is accessed.
enum : uint {
    reads = 1, writes = 2,
    is_atomic = 4,  // or taken for that, since it is volatile or feeds a compare-and-exchange
    is_volatile = 8, is_packed = 16, holds_pointers = 32,
};

enum fault : uint {
    none, unwritten, race, lone_barrier, other_barrier,
    out_of_bounds, null, misaligned, read_only, not_live, outside_image,
};

// A fault takes the report from any of a lower rank, which may be a mere effect of it.
enum rank : uint { of_unwritten = 1, of_race, of_barrier, of_access };
HETERO_FUNCTION rank rank_of(fault found) {
    return found >= out_of_bounds ? of_access : found >= lone_barrier ? of_barrier : rank(found);
}

struct triple { ulong s[3]; };
struct act { uint how, site; triple item; };
struct filed_act { ulong how; triple item; char site[480]; };

struct report {
    ulong rank, counts[of_access + 1], is_cut_short, is_partial;
    ulong fault, name, start, size, offset, bytes, alignment;
    triple texel, image_size;
    filed_act act, other_act;
    char variable[128];
};

// `address` is `lead` bytes past its start.
struct view { ulong address, lead, size, flags; };

// It is followed by views: one for each parameter, those in structs, and the live allocations.
struct sheet {
    report found;
    ulong serial, parameter_count, view_count, live_count;
    void *history;

    HETERO_METHOD const view *views() const { return (const view *)(this + 1); }
};

// The translation defines these last.
HETERO_FUNCTION const char *text_at(uint offset);
HETERO_FUNCTION bool is_in_statics(ulong address, ulong bytes);

HETERO_FUNCTION bool holds(ulong start, ulong size, ulong address, ulong bytes) {
    return bytes <= size && address - start <= size - bytes;
}

HETERO_FUNCTION bool is_live(const sheet &given, ulong address, ulong bytes) {
    const view *views = given.views(), *live = views + given.view_count;
    ulong before = 0;
    for (ulong end = given.live_count; before < end;) {
        const ulong middle = (before + end) / 2;
        if (live[middle].address <= address) before = middle + 1;
        else end = middle;
    }
    if (before && holds(live[before - 1].address, live[before - 1].size, address, bytes)) return true;
    for (const view *each = views; each < live; each++)
        if (holds(each->address - each->lead, each->size, address, bytes)) return true;
    return is_in_statics(address, bytes);
}

HETERO_FUNCTION triple id_of(hetero_item &item) {
    return {{item.global_id(0), item.global_id(1), item.global_id(2)}};
}

template <ulong Room> HETERO_FUNCTION void copy_text(char (&to)[Room], uint offset) {
    const char *from = text_at(offset);
    ulong at = 0;
    HETERO_UNROLL(unroll 1) for (; at < Room - 1 && from[at]; at++) to[at] = from[at];
    to[at] = 0;
}

HETERO_FUNCTION void file_act(filed_act &to, act done) {
    to.how = done.how, to.item = done.item;
    copy_text(to.site, done.site);
}

// Says whether the report is now about this fault, so that the caller adds its details.
HETERO_FUNCTION bool claim(report &found, fault kind, act done) {
    const ulong held = load_volatile(&found.rank), wanted = rank_of(kind);
    if (held >= wanted || hetero_compare_exchange(&found.rank, held, wanted) != held) return false;
    found.fault = kind;
    file_act(found.act, done);
    return true;
}

HETERO_FUNCTION void file_place(report &found, object of, slong offset, ulong bytes) {
    found.name = of.name, found.start = ulong(of.start), found.size = of.size;
    found.offset = offset, found.bytes = bytes;
    copy_text(found.variable, of.name & of_argument ? 0 : of.name);
}

}  // namespace check
