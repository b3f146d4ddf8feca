// Scans across a group, which is cut into teams of 32 work-items. Where the device's sub-groups
// have that size they are the teams, and pass values without local memory.

#include "combiner.h"

#define TEAM 32
#define TEAMS (GROUP / TEAM)

#if HAS_SUB_GROUPS
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#define TEAMS_ARE_SUB_GROUPS (get_max_sub_group_size() == TEAM)

INLINE uint item_id(void) {
    return TEAMS_ARE_SUB_GROUPS ? get_sub_group_id() * TEAM + get_sub_group_local_id()
                                : get_local_id(0);
}

#if IS_COMPLEX
#define SHUFFLED(shuffle, own, by) (Total){{shuffle(own.x, by), shuffle(own.y, by)}}
#else
#define SHUFFLED(shuffle, own, by) shuffle(own, by)
#endif

INLINE Total from_lane(Total own, uint lane) { return SHUFFLED(sub_group_shuffle, own, lane); }
INLINE Total from_below(Total own, uint by) { return SHUFFLED(sub_group_shuffle_up, own, by); }

// The total of this lane's value and those below.
INLINE Total scan_lanes(Total own, uint lane) {
    UNROLLED (uint distance = 1; distance < TEAM; distance *= 2) {
        Total below = from_below(own, distance);
        own = combine(lane >= distance ? below : identity(), own);
    }
    return own;
}
#else
#define TEAMS_ARE_SUB_GROUPS false
INLINE uint item_id(void) { return get_local_id(0); }
#endif

// A row has a value from each work-item. Up to 32 teams in all the rows can be scanned at once.
#define SCAN_SCRATCH(rows) ((rows) * TEAMS * (TEAM + 1))
// A loop is unrolled only if its length is known before its function is inlined.
#define FOR_EACH_ROW UNROLLED (uint row = 0; row < TEAM / TEAMS; row++) if (row < rows)

// Replaces each value by the total of all before it, row after row, and returns the total of all.
// There must be a barrier between two calls that share their scratch.
INLINE Total scan_group(Total *values, uint rows, __local Total *scratch) {
    uint item = item_id(), lane = item % TEAM, team = item / TEAM, teams = rows * TEAMS;
#if HAS_SUB_GROUPS
    if (TEAMS_ARE_SUB_GROUPS) {
        FOR_EACH_ROW {
            Total through = scan_lanes(values[row], lane), before = from_below(through, 1);
            values[row] = lane ? before : identity();
            if (lane == TEAM - 1)
                scratch[row * TEAMS + team] = through;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        Total through = scan_lanes(lane < teams ? scratch[lane] : identity(), lane);
        FOR_EACH_ROW {
            Total before = from_lane(through, (row * TEAMS + team + TEAM - 1) % TEAM);
            values[row] = combine(row + team > 0 ? before : identity(), values[row]);
        }
        return from_lane(through, teams - 1);
    }
#endif
    // Each team's values are followed by a place for its own total, which also staggers the banks.
    FOR_EACH_ROW
        scratch[(row * TEAMS + team) * (TEAM + 1) + lane] = values[row];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < teams) {
        Total total = identity();
        for (uint i = item * (TEAM + 1); i < item * (TEAM + 1) + TEAM; i++) {
            Total own = scratch[i];
            scratch[i] = total;
            total = combine(total, own);
        }
        scratch[item * (TEAM + 1) + TEAM] = total;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    Total total = identity();
    FOR_EACH_ROW {
        for (uint other = 0; other < TEAMS; other++) {
            __local Total *theirs = scratch + (row * TEAMS + other) * (TEAM + 1);
            if (other == team)
                values[row] = combine(total, theirs[lane]);
            total = combine(total, theirs[TEAM]);
        }
    }
    return total;
}
