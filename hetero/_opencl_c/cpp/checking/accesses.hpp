// A work-item that checks each access before it makes it.

namespace check {

struct refusal {
    object of;
    slong offset;
    uint bytes, alignment, how, site;
};

constexpr ulong null_page_bytes = 4096;

// The live memory that is listed has no local or private memory in it, and no string literals.
HETERO_RARE fault fault_of_unknown(const sheet *given, uint space, ulong origin, ulong address, uint bytes, uint alignment) {
    if (address < null_page_bytes || (!origin && space != in_global)) return null;
    const bool is_listed = space == in_global || (space == in_constant && is_live(*given, origin, 1));
    if (is_listed && !is_live(*given, address, bytes)) return not_live;
    return address % alignment ? misaligned : none;
}

HETERO_RARE void file_refusal(sheet *given, const refusal &what, triple item) {
    const object of = what.of;
    const ulong address = ulong(of.start) + what.offset;
    fault kind = address % what.alignment ? misaligned : read_only;
    if (!(of.flags & is_known)) kind = fault_of_unknown(given, of.space(), ulong(of.start), address, what.bytes, what.alignment);
    else if (!holds(0, of.size, what.offset, what.bytes)) kind = of.start ? out_of_bounds : null;
    if (!claim(given->found, kind, {what.how, what.site, item})) return;
    file_place(given->found, of, what.offset, what.bytes);
    given->found.alignment = what.alignment;
}

struct worker : hetero_item {
    // A refused access or barrier may have been the one to end a loop. So once a launch has had one,
    // each of its work-items gets only this many more laps of turns.
    static constexpr uint turns_in_a_lap = 1 << 16, spare_laps = 32;

    sheet *given;
    origins *stored;
    refusal *first;  // It is filed later, since a call at each access would keep loops from unrolling.
    ulong faults;
    uint turns, laps;
#ifdef HETERO_SEES_RACES
    watch races;
#endif

    HETERO_METHOD void start() {
        stored->count = first->bytes = 0;
#ifdef HETERO_SEES_RACES
        races.start(*this, *given);
#endif
    }

    HETERO_METHOD void refuse(refusal what) {
        if (faults++) return;
        *first = what;
        turns = turns_in_a_lap;
#ifdef HETERO_SEES_RACES
        file_first();  // here, faults can be had in their order
#endif
    }

    HETERO_METHOD void file_first() {
        if (faults && first->bytes) file_refusal(given, *first, id_of(*this));
    }

    HETERO_METHOD void finish() {
        file_first();
#ifdef HETERO_SEES_RACES
        races.finish();
#endif
    }

    HETERO_METHOD bool goes_on() {
        if (__builtin_expect(++turns < turns_in_a_lap, 1)) return true;
        file_first();
        report &found = given->found;
        if (load_volatile(&found.rank) >= of_barrier && ++laps > spare_laps) store_volatile<ulong>(&found.is_cut_short, 1);
        if (!load_volatile(&found.is_cut_short)) turns = 0;
        return !turns;
    }

#ifdef HETERO_SEES_RACES
    // Call the built-in only if this is true. All who meet must take a turn before this one's next.
    bool may_meet(meeting &at, bool is_barrier, uint site) {
        turns += at.size;
        return races.arrive(at, is_barrier, site);
    }
#endif

    template <class T> HETERO_METHOD pointer<T> argument(uint index, T *address) const {
        const view its = given->views()[index];
        return {{(char *)address - its.lead, its.size, of_argument + index, uint(its.flags) | is_known}, slong(its.lead)};
    }

    template <class Image> HETERO_METHOD named<Image> image_argument(uint index, const Image &image) const {
        return {image, of_argument + index, uint(given->views()[index].flags)};
    }

    HETERO_METHOD void remember_pointers_in_structs() {
        for (uint index = given->parameter_count; index < given->view_count; index++)
            stored->remember(argument(index, (char *)given->views()[index].address));
    }
};

// Make the access only if this is true, and while it lives.
template <uint How, ulong Bytes, ulong Alignment> struct access {
    bool is_allowed;

    HETERO_METHOD explicit operator bool() const { return is_allowed; }

    template <class T> HETERO_METHOD access(worker &item, pointer<T> at, uint site) {
        if (at.of.flags & is_known) {
            const bool may = !(How & writes && at.of.flags & is_read_only);
            is_allowed = holds(0, at.of.size, at.offset, Bytes) & (ulong(at) % Alignment == 0) & may;
        } else {
            is_allowed = !fault_of_unknown(item.given, at.of.space(), ulong(at.of.start), ulong(at), Bytes, Alignment);
        }
        if (__builtin_expect(!is_allowed, 0)) item.refuse({at.of, at.offset, Bytes, Alignment, How, site});
#ifdef HETERO_SEES_RACES
        const bool is_shared = at.of.space() <= in_local && !(at.of.flags & is_unchanging);
        races = is_allowed && is_shared ? &item.races : nullptr;
        if (!races) return;
        this->at = pointer<char>(at), this->site = site;
        // Programs signal through volatile global memory. In local memory they only hope for lockstep.
        const bool signals = How & is_volatile && (How & reads || at.of.space() == in_global);
        how = How | (signals ? is_atomic : 0);
        if (how & is_atomic) races->poll();
        if (is_store) __builtin_memcpy(before, at.address(), Bytes);
    }

    static constexpr bool is_store = (How & (reads | writes)) == writes;
    watch *races;
    pointer<char> at;
    uint how, site;
    char before[is_store ? Bytes : 1];

    ~access() {
        if (races) races->note(at.of, at.offset, Bytes, how, site, is_store ? before : nullptr);
#endif
    }
};

template <uint How, class T> using access_to = access<How, sizeof(T), How & is_packed ? 1 : alignof(T)>;

template <uint How, class T> HETERO_FUNCTION T load(worker &item, pointer<T> from, uint site) {
    const access_to<How | reads, T> guard(item, from, site);
    if (!guard) return {};
    if (How & holds_pointers && from.of.space() != in_private) item.stored->lose_track();
    if constexpr (How & is_volatile) return load_volatile(from.address());
    else if constexpr (How & is_packed) return ((unaligned<T> *)from.address())->value;
    else return *from.address();
}

// It stands for the work-item in a loop that can be run again. See trials.py.
struct trial {
    bool is_in_doubt = false;
    uint turns = 0;

    HETERO_METHOD bool goes_on() { return !(is_in_doubt |= ++turns == worker::turns_in_a_lap); }
};

template <uint How, class T> HETERO_FUNCTION T load(trial &item, pointer<T> from, uint) {
    // Apart from the offset, the start's alignment is tested once for the whole loop.
    item.is_in_doubt |= !(from.of.flags & is_known) | (ulong(from.of.start) % alignof(T) != 0) | (ulong(from.offset) % alignof(T) != 0);
    item.is_in_doubt |= !holds(0, from.of.size, from.offset, sizeof(T));
    return item.is_in_doubt ? T{} : *from.address();
}

template <uint How, class T> HETERO_FUNCTION T store(worker &item, pointer<T> to, T value, uint site) {
    const access_to<How | writes, T> guard(item, to, site);
    if (!guard) return value;
    if constexpr (How & is_volatile) store_volatile(to.address(), value);
    else if constexpr (How & is_packed) ((unaligned<T> *)to.address())->value = value;
    else *to.address() = value;
    return value;
}

template <uint How, class T> HETERO_FUNCTION void store_pointer(worker &item, pointer<T *> to, pointer<T> value, uint site) {
    store<How>(item, to, to.of.space() == in_private ? item.stored->remember(value) : value.address(), site);
}

template <class T> HETERO_FUNCTION pointer<T> with_origin(worker &item, pointer<T *> holder, pointer<T> loaded) {
    return holder.of.space() == in_private ? item.stored->recall(loaded) : loaded;
}

// Each work-item copies its neighbour's elements, so that a use of its own without a wait is a race.
template <class T>
HETERO_FUNCTION void copy_in_group(worker &item, pointer<T> to, pointer<T> from, ulong count, ulong to_stride,
                                   ulong from_stride, uint site) {
    for (ulong i = (local_linear_id(item) + 1) % group_size(item); i < count && item.goes_on(); i += group_size(item))
        store<0>(item, to + i * to_stride, load<0>(item, from + i * from_stride, site), site);
}

HETERO_RARE void file_texel(sheet *given, fault kind, uint name, triple texel, triple size, ulong axes, act done) {
    if (!claim(given->found, kind, done)) return;
    file_place(given->found, {nullptr, 0, name}, 0, axes);
    given->found.texel = texel, given->found.image_size = size;
}

template <int Axes, class Image, class Coordinates>
HETERO_FUNCTION bool may_write(worker &item, const named<Image> &image, Coordinates where, uint site) {
    const vec<int, sizeof where / 4> at = as<vec<int, sizeof where / 4>>(where);
    triple texel{}, size{};
    bool is_inside = true;
    HETERO_UNROLL(unroll) for (int axis = 0; axis < Axes; ++axis) {
        texel.s[axis] = at.s[axis], size.s[axis] = image.size[axis];
        is_inside &= texel.s[axis] < size.s[axis];
    }
    if (is_inside && !(image.flags & is_read_only)) return true;
    file_texel(item.given, is_inside ? read_only : outside_image, image.name, texel, size, Axes, {writes, site, id_of(item)});
    item.faults++;
    return false;
}

}  // namespace check
