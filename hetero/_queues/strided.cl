// Copies or fills words at even steps. Axis 0 has the shortest step, and steps are in words.
// WORD is their type, FILLS says that all get one value, and OUTER_AXES counts the axes past three.
// With TILED, a work-item takes a tile of the first two axes.

#if OUTER_AXES
typedef struct { ulong extent, dst_step, src_step; } Axis;
typedef struct { Axis axes[OUTER_AXES]; } Outer;
#endif

#if FILLS
#define NAME fill_window
#define SOURCE WORD value
#define AT(index) value
#else
#define NAME copy_window
#define SOURCE global const WORD *restrict src
#define AT(index) src[from + (index)]
#endif

kernel void NAME(global WORD *restrict dst, SOURCE, ulong dst_x, ulong src_x, ulong dst_y,
                 ulong src_y, ulong dst_z, ulong src_z
#if TILED
                 , ulong width, ulong height, ulong tile_width, ulong tile_height
#endif
#if OUTER_AXES
                 , ulong depth, Outer outer
#endif
) {
    ulong x = get_global_id(0), y = get_global_id(1), z = get_global_id(2), from = 0;
#if OUTER_AXES
    ulong rest = z / depth;
    z %= depth;
    for (int axis = 0; axis < OUTER_AXES; axis++) {
        ulong index = rest % outer.axes[axis].extent;
        rest /= outer.axes[axis].extent;
        dst += index * outer.axes[axis].dst_step;
        from += index * outer.axes[axis].src_step;
    }
#endif
#if TILED
    x *= tile_width, y *= tile_height;
#endif
    dst += x * dst_x + y * dst_y + z * dst_z;
    from += x * src_x + y * src_y + z * src_z;
#if TILED
    ulong count = min(tile_width, width - x);
    uint rows = min(tile_height, height - y);
    if (tile_width == 1) {
        for (; rows; rows--, dst += dst_y, from += src_y) *dst = AT(0);
        return;
    }
    for (; rows; rows--, dst += dst_y, from += src_y) {
        if (dst_x == 1 && src_x == 1)
            for (ulong i = 0; i < count; i++) dst[i] = AT(i);
        else
            for (ulong i = 0; i < count; i++) dst[i * dst_x] = AT(i * src_x);
    }
#else
    *dst = AT(0);
#endif
}
