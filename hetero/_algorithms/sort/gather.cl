// out[i] = rows[positions[i]], where a row is `words` of WORD. A work-item takes SHARE words.
GROUP_KERNEL gather(__global WORD *restrict out, __global const WORD *restrict rows,
                    __global const long *restrict positions, long size, ulong words) {
    ulong first = get_group_id(0) * GROUP * SHARE, stop = lesser(first + GROUP * SHARE, size * words);
    for (ulong i = first + get_local_id(0); i < stop; i += GROUP)
        out[i] = rows[positions[i / words] * words + i % words];
}
