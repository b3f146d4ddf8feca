// Looks for bytes that differ from `expected`, or from `pattern` where that is null. A finding is
// the complement of the least distance of one from the start, or from the end, in `unit`s, and then
// their number. Each work-item looks at SHARE bytes.
__kernel void find_changes(__global uint *finding, __global const uchar *bytes,
                           __global const uchar *expected, uchar pattern, ulong count, ulong unit,
                           int from_end) {
    const ulong first = get_global_id(0) * (ulong)SHARE, end = min(first + SHARE, count);
    uchar differences = 0;
    if (expected) for (ulong at = first; at < end; at++) differences |= bytes[at] ^ expected[at];
    else for (ulong at = first; at < end; at++) differences |= bytes[at] ^ pattern;
    if (!differences) return;
    uint nearest = 0, changed = 0;
    for (ulong at = first; at < end; at++) {
        if (bytes[at] == (expected ? expected[at] : pattern)) continue;
        nearest = max(nearest, ~(uint)((from_end ? count - 1 - at : at) / unit));
        changed++;
    }
    atomic_max(finding, nearest);
    atomic_add(finding + 1, changed);
}
