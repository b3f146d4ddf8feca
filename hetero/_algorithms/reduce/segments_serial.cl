// Segments where a group is one work-item, as on a CPU: it goes through its tile in order.

#include "../common/fold_serial.h"
#include "tiles.h"

long count_segments_before(long place, __global const OFFSET *offsets, long segments, long size) {
    long low = 0, high = segments;
    while (low < high) {
        long middle = low + (high - low) / 2;
        if (starts_before(place, offsets, middle, size))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

GROUP_KERNEL segmented_reduce(__global void *results, __global void *seams, __global int *flags,
                              __global uchar *alarm, long size,
                              __global const OFFSET *restrict offsets, long segments SOURCE) {
    __global Seam *seam = (__global Seam *)seams + get_group_id(0);
    long place = (long)get_group_id(0) * TILE;
    long first = count_segments_before(place, offsets, segments, size);
    long stop = count_segments_before(place + TILE, offsets, segments, size);
    seam->segment = -1;
    for (long segment = greater(first - 1, 0); segment < stop; segment++) {
        Piece piece = find_piece(place, offsets, segment, segment < first, size);
        if (piece.role == INVALID) {
            report_invalid(flags, alarm, offsets, segment);
            return;
        }
        if (piece.role == NOTHING)
            continue;
        if (piece.role == OPENING)
            open_seam(seam, flags, segment, piece);
        Total total = piece.count <= SMALL ? fold_in_order(piece.start, piece.count, data)
                                           : fold_alone(piece.start, piece.count, data);
        deliver(results, seam, segment, piece.role, total);
    }
}
