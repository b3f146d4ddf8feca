// Segments where a group's work-items cooperate, as on a GPU. A segment of up to SMALL elements
// gets a work-item, one of up to MEDIUM a team of LANES work-items, and any other the group.

#include "../common/fold_parallel.h"
#include "tiles.h"

#define PROBES (GROUP / 2)
#define ROW (LANES + 1) // the spare column spreads rows over the banks of local memory

// A piece that waits for a team or the group. Its slot has no effect on its result.
typedef struct {
    long start;
    uint count;
    ushort item, role;
} Job;

// The number of segments that start before `place` if all are as long as the first, or -1 if the
// offsets on either side of that guess disprove it.
long guess_segments_before(long place, __global const OFFSET *offsets, long segments, long size) {
    long start = clamped(offsets[0], size);
    ulong pitch = greater(clamped(offsets[1], size) - start, 0) + SEGMENT_COST;
    long guess = lesser((greater(place - start, 0) + pitch - 1) / pitch, segments);
    bool is_enough = (guess == segments) | !starts_before(place, offsets, guess, size);
    bool is_needed = (guess == 0) | starts_before(place, offsets, greater(guess - 1, 0), size);
    return is_enough & is_needed ? guess : -1;
}

// The lower half of the group finds the number of segments before the tile's start, and the upper
// half before its end. Each round narrows a search PROBES times, for the wait of one load.
//
// An answer depends on its place alone, so tiles leave no segment unchecked between them, even
// when the offsets are not sorted.
long count_segments_before(__global const OFFSET *offsets, long segments, long size,
                           __local uint *hits) {
    uint side = get_local_id(0) / PROBES, probe = get_local_id(0) % PROBES;
    long tile_start = (long)get_group_id(0) * TILE;
    long first_guess = guess_segments_before(tile_start, offsets, segments, size);
    long last_guess = guess_segments_before(tile_start + TILE, offsets, segments, size);
    ulong stride = first_guess < 0 || last_guess < 0;
    while (stride > 0 && stride * PROBES < segments)
        stride *= PROBES;
    long place = tile_start + side * TILE, count = 0;
    for (uint seen = 0; stride > 0; stride /= PROBES) {
        long segment = count + (probe + 1) * stride - 1;
        bool is_before = segment < segments && starts_before(place, offsets, segment, size);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (is_before)
            atomic_inc(hits + side);
        barrier(CLK_LOCAL_MEM_FENCE);
        count += (hits[side] - seen) * stride;
        seen = hits[side];
    }
    long guess = side ? last_guess : first_guess;
    return guess < 0 ? count : guess;
}

GROUP_KERNEL segmented_reduce(__global void *results, __global void *seams, __global int *flags,
                              __global uchar *alarm, long size,
                              __global const OFFSET *restrict offsets, long segments SOURCE) {
    __local Job jobs[GROUP]; // medium ones from the front, large ones from the back
    __local Total rows[GROUP * ROW], scratch[GROUP_SCRATCH];
    __local long bounds[2];
    __local uint hits[2], medium_jobs, large_jobs, is_invalid;
    __global Seam *seam = (__global Seam *)seams + get_group_id(0);
    uint item = get_local_id(0);

    if (item == 0) {
        hits[0] = hits[1] = medium_jobs = large_jobs = is_invalid = 0;
        seam->segment = -1;
    }
    long bound = count_segments_before(offsets, segments, size, hits);
    if (item % PROBES == 0)
        bounds[item / PROBES] = bound;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);

    long place = (long)get_group_id(0) * TILE, stop = bounds[1];
    for (long batch = greater(bounds[0] - 1, 0); batch < stop; batch += GROUP) {
        long segment = batch + item;
        if (segment < stop) {
            Piece piece = find_piece(place, offsets, segment, segment < bounds[0], size);
            Job job = {piece.start, piece.count, item, piece.role};
            if (piece.role == INVALID)
                is_invalid = 1, report_invalid(flags, alarm, offsets, segment);
            else if (piece.role == WHOLE && piece.count <= SMALL)
                store_result(results, segment, fold_in_order(job.start, job.count, data));
            else if (piece.role == WHOLE && piece.count <= MEDIUM)
                jobs[atomic_inc(&medium_jobs)] = job;
            else if (piece.role != NOTHING)
                jobs[GROUP - 1 - atomic_inc(&large_jobs)] = job;
            if (piece.role == OPENING)
                open_seam(seam, flags, segment, piece);
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        uint medium = medium_jobs, large = large_jobs;
        // Bad offsets could give one tile every segment, each as long as a tile.
        if (is_invalid)
            stop = 0;
        for (uint slot = item / LANES; slot < medium; slot += GROUP / LANES)
            rows[slot * ROW + item % LANES] =
                fold_share(jobs[slot].start, jobs[slot].count, item % LANES, LANES, data);
        barrier(CLK_LOCAL_MEM_FENCE);

        if (item == 0)
            medium_jobs = large_jobs = 0;
        if (item < medium)
            store_result(results, batch + jobs[item].item, fold_local(rows + item * ROW, LANES, 1));
        for (uint slot = GROUP - large; slot < GROUP; slot++) {
            Total total = fold_in_group(jobs[slot].start, jobs[slot].count, scratch, data);
            if (item == 0)
                deliver(results, seam, batch + jobs[slot].item, (Role)jobs[slot].role, total);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
