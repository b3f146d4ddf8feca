// What a split kernel needs to go through its work-items.

// Each row of a group, cut into runs of at most `Longest` work-items. `count` is 0 at the end.
template <int Longest> struct runs {
    ulong width, height, depth, x = 0, y = 0, z = 0, index = 0;
    int count;

    runs(ulong width, ulong height, ulong depth)
        : width(width), height(height), depth(depth), count(width < Longest ? width : Longest) {}

    void advance() {
        index += count;
        if ((x += count) == width) {
            x = 0;
            if (++y == height) y = 0, z++;
        }
        count = z == depth ? 0 : width - x < Longest ? width - x : Longest;
    }

    // Ends this run before a value that starts at `first` passes `last`, or wraps around.
    template <class T, int Stride> void end_after(T first, T last) {
        ulong more = (bits_of<T>(first <= last ? last : highest<T>) - bits_of<T>(first)) / Stride;
        if (more < ulong(count - 1)) count = more + 1;
    }
};

// What to add `lane * Stride` to, so as to get `T(first + lane * Stride)` in 64 bits. That holds
// for the lanes between `from` and `to`, which is lowered as far as it must be.
template <class T, int Stride> HETERO_FUNCTION slong widened(T first, int from, int &to) {
    T start = uint(first) + uint(from) * Stride;
    uint more = (uint(highest<T>) - uint(start)) / Stride;
    if (more < uint(to - from - 1)) to = from + more + 1;
    return slong(start) - slong(from) * Stride;
}

// The work-items that have returned while others go on to a barrier.
template <int Most> struct returns {
    ulong items, count = 0;
    bool flags[Most];

    returns(ulong items) : items(items) {
        for (ulong i = 0; i < items; i++) flags[i] = false;
    }

    void add(ulong first, int more) {
        count += more;
        for (int i = 0; i < more; i++) flags[first + i] = true;
    }

    bool is_everyone() const { return count == items; }

    // Ends the run so that all of it has returned, or none, and says which.
    template <class Run> bool skips(Run &run) const {
        if (!count) return false;
        int alike = 1;
        while (alike < run.count && flags[run.index + alike] == flags[run.index]) alike++;
        run.count = alike;
        return flags[run.index];
    }
};
