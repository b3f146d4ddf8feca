// Shares segments of any lengths evenly among groups.
//
// Segments are laid along a line on which each element takes one place and each segment
// SEGMENT_COST more, so element e of segment s is at e + s * SEGMENT_COST. A group takes a tile of
// TILE places, and reduces the segments that start in it. One longer than TILE is instead split
// where tiles meet, and `join_pieces` combines its pieces.
//
// The offsets are not trusted: whatever they hold, every access stays inside its array.

#include "../common/alarm.h"

// What a tile leaves for `join_pieces`.
typedef struct {
    long segment;     // the split segment that starts in this tile, or -1
    long later_tiles; // how many more tiles it reaches
    Total opening;    // its piece in this tile
    Total continued;  // the piece of a split segment that started earlier
} Seam;

// The indices of the flags that the host reads if it waits. They start as zero.
#define FOUND_INVALID 0
#define FOUND_SPLIT 1

typedef enum { INVALID, NOTHING, WHOLE, OPENING, CONTINUED } Role;

// The part of a segment that falls to one tile.
typedef struct {
    Role role;
    uint count;
    long start, later_tiles;
} Piece;

INLINE long clamped(long offset, long size) { return greater(0, lesser(offset, size)); }

INLINE bool starts_before(long place, __global const OFFSET *offsets, long segment, long size) {
    return clamped(offsets[segment], size) + segment * SEGMENT_COST < place;
}

// For the tile that starts at `place`. `is_earlier` marks the last segment that starts before it,
// which another tile checks.
INLINE Piece find_piece(long place, __global const OFFSET *offsets, long segment, bool is_earlier,
                        long size) {
    long start = offsets[segment], end = offsets[segment + 1];
    long tile_start = place - segment * SEGMENT_COST;
    long tile_end = tile_start + TILE;
    bool in_bounds = 0 <= start && start <= end && end <= size;
    Piece piece = {is_earlier ? NOTHING : INVALID, 0, start, 0};
    if (is_earlier) {
        if (in_bounds && end - start > TILE && start < tile_start && tile_start < end) {
            piece.role = CONTINUED;
            piece.start = tile_start;
            piece.count = lesser(end, tile_end) - tile_start;
        }
    } else if (in_bounds && tile_start <= start && start < tile_end) {
        bool is_split = end - start > TILE;
        piece.role = is_split ? OPENING : WHOLE;
        piece.count = (is_split ? tile_end : end) - start;
        piece.later_tiles = (ulong)(end - 1 - tile_start) / TILE;
    }
    return piece;
}

INLINE void open_seam(__global Seam *seam, __global int *flags, long segment, Piece piece) {
    seam->segment = segment;
    seam->later_tiles = piece.later_tiles;
    if (flags)
        flags[FOUND_SPLIT] = 1;
}

INLINE void report_invalid(__global int *flags, __global uchar *alarm,
                           __global const OFFSET *offsets, long segment) {
    if (flags)
        flags[FOUND_INVALID] = 1;
    else
        sound_alarm(alarm, segment, offsets[segment], offsets[segment + 1]);
}

INLINE void store_result(__global void *results, long index, Total total) {
    ((__global Result *)results)[index] = result_of(total);
}

INLINE void deliver(__global void *results, __global Seam *seam, long segment, Role role,
                    Total total) {
    if (role == WHOLE)
        store_result(results, segment, total);
    else if (role == OPENING)
        seam->opening = total;
    else
        seam->continued = total;
}

// One group for each tile. It sums the pieces pairwise, in place.
GROUP_KERNEL join_pieces(__global void *results, __global void *seams) {
    __global Seam *seam = (__global Seam *)seams + get_group_id(0);
    __global Seam *later = seam + 1;
    long count = seam->segment < 0 ? 0 : seam->later_tiles;
    for (long gap = 1; gap < count; gap *= 2) {
        for (long i = 2 * gap * get_local_id(0); i + gap < count; i += 2 * gap * GROUP)
            later[i].continued = combine(later[i].continued, later[i + gap].continued);
#if GROUP > 1
        barrier(CLK_GLOBAL_MEM_FENCE);
#endif
    }
    if (count > 0 && get_local_id(0) == 0)
        store_result(results, seam->segment, combine(seam->opening, later->continued));
}
