// Pointers that know what they were made from. In memory, a pointer stays a plain address.

#ifndef HETERO_METHOD
#define HETERO_METHOD
#endif
#define HETERO_RARE HETERO_FUNCTION __attribute__((noinline))

namespace check {

// An object's flags. With none, it stands for global memory of unknown extent.
enum : uint {
    in_global, in_local, in_private, in_constant, space_bits = 3,
    is_known = 4, is_read_only = 8,
    is_unchanging = 16,  // nothing in this launch can write it
};

// A variable, or the view that an argument is.
struct object {
    char *start;
    ulong size;
    uint name, flags;  // a variable's name is a text, and an argument's is `of_argument` + its view

    HETERO_METHOD uint space() const { return flags & space_bits; }
    HETERO_METHOD bool is_same(object other) const { return name == other.name && (!name || start == other.start); }
};
constexpr uint of_argument = 1u << 31;

template <class T> struct pointer {
    object of;
    slong offset;

    pointer() = default;
    HETERO_METHOD pointer(object of, slong offset) : of(of), offset(offset) {}
    template <class U> HETERO_METHOD explicit pointer(pointer<U> other) : of(other.of), offset(other.offset) {}

    HETERO_METHOD T *address() const { return (T *)(of.start + offset); }
    HETERO_METHOD explicit operator ulong() const { return ulong(of.start) + offset; }
    HETERO_METHOD explicit operator bool() const { return ulong(*this); }
    HETERO_METHOD explicit operator const char *() const { return (const char *)address(); }
};

template <class T, class I> HETERO_FUNCTION pointer<T> operator+(pointer<T> at, I count) {
    return {at.of, slong(at.offset + ulong(count) * sizeof(T))};
}
template <class T, class I> HETERO_FUNCTION pointer<T> operator+(I count, pointer<T> at) { return at + count; }
template <class T, class I> HETERO_FUNCTION pointer<T> operator-(pointer<T> at, I count) { return at + -ulong(count); }
template <class T> HETERO_FUNCTION slong operator-(pointer<T> a, pointer<T> b) {
    return slong(ulong(a) - ulong(b)) / slong(sizeof(T));
}

#define HETERO_COMPARISON(sign) \
    template <class T, class U> HETERO_FUNCTION bool operator sign(pointer<T> a, pointer<U> b) { \
        return ulong(a) sign ulong(b); \
    }
HETERO_COMPARISON(==) HETERO_COMPARISON(!=) HETERO_COMPARISON(<)
HETERO_COMPARISON(<=) HETERO_COMPARISON(>) HETERO_COMPARISON(>=)

template <class T> HETERO_FUNCTION pointer<T> to_variable(T *start, uint name, uint flags, ulong size = sizeof(T)) {
    return {{(char *)start, size, name, flags | is_known}, 0};
}

template <class T> HETERO_FUNCTION pointer<T> to_unknown(ulong address, uint space) {
    return {{(char *)address, 0, 0, space}, 0};
}

template <class Field, class T> HETERO_FUNCTION pointer<Field> to_field(pointer<T> whole, ulong offset) {
    return {whole.of, slong(whole.offset + offset)};
}

template <class T, int N> HETERO_FUNCTION pointer<T> to_lane(pointer<vec<T, N>> whole) { return pointer<T>(whole); }

template <class Image> struct named : Image { uint name, flags; };

// The objects whose addresses one work-item keeps in its private memory, as in a struct or a number.
struct origins {
    static constexpr uint room = 16;
    struct { object of; ulong lowest, highest; } seen[room];
    uint count;  // past `room`, there may be pointers that are not listed

    HETERO_METHOD void lose_track() { count = room + 1; }

    template <class T> HETERO_METHOD T *remember(pointer<T> value) {
        const ulong address = ulong(value);
        if (count > room || !address) return value.address();
        uint at = 0;
        while (at < count && !seen[at].of.is_same(value.of)) at++;
        if (at == count && count++ < room) seen[at] = {value.of, address, address};
        if (at < room) {
            seen[at].lowest = cl_min(seen[at].lowest, address);
            seen[at].highest = cl_max(seen[at].highest, address);
        }
        return value.address();
    }

    // One past the end of an Array is also the start of the next, so there may be no one answer.
    template <class T> HETERO_METHOD pointer<T> recall(pointer<T> unknown) const {
        const ulong address = ulong(unknown);
        uint matches = 0, match = 0;
        for (uint at = 0; count <= room && at < count; at++)
            if (seen[at].lowest <= address && address <= seen[at].highest) matches++, match = at;
        if (matches != 1 || !seen[match].of.name) return unknown;
        return {seen[match].of, slong(address - ulong(seen[match].of.start))};
    }

    // Programs align a pointer as a number. Only in global memory can it be checked without its object.
    template <class T> HETERO_METHOD ulong to_number(pointer<T> value) {
        if (value.of.space() != in_global && value.of.flags & is_known)
            remember(pointer<char>{value.of, 0}), remember(pointer<char>{value.of, slong(value.of.size)});
        return ulong(value);
    }

    template <class T> HETERO_METHOD pointer<T> from_number(pointer<T> unknown) const {
        return unknown.of.space() == in_global ? unknown : recall(unknown);
    }
};

}  // namespace check

template <class To, class T> HETERO_FUNCTION To as(check::pointer<T> x) { return as<To>(ulong(x)); }
