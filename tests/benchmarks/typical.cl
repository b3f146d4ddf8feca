// Kernels as they are commonly written for GPUs. typical.py launches them and checks their results.

#define SYNC barrier(CLK_LOCAL_MEM_FENCE)
#define TILE 16

kernel void saxpy(global float *out, global const float *x, global const float *y, int n) {
    int i = get_global_id(0);
    if (i < n) out[i] = 2.0f * x[i] + y[i];
}

kernel void stencil(global float *out, global const float *in, int width, int height) {
    int x = get_global_id(0), y = get_global_id(1), i = y * width + x;
    if (x > 0 && x < width - 1 && y > 0 && y < height - 1)
        out[i] = in[i - 1] + in[i + 1] + in[i - width] + in[i + width];
}

kernel void tiled_stencil(global float *out, global const float *in, int width, int height) {
    local float tile[TILE + 2][TILE + 2];
    int lx = get_local_id(0), ly = get_local_id(1);
    int x = get_global_id(0), y = get_global_id(1), i = y * width + x;
    tile[ly + 1][lx + 1] = in[i];
    if (lx == 0) tile[ly + 1][0] = x > 0 ? in[i - 1] : 0;
    if (lx == TILE - 1) tile[ly + 1][TILE + 1] = x < width - 1 ? in[i + 1] : 0;
    if (ly == 0) tile[0][lx + 1] = y > 0 ? in[i - width] : 0;
    if (ly == TILE - 1) tile[TILE + 1][lx + 1] = y < height - 1 ? in[i + width] : 0;
    SYNC;
    out[i] = tile[ly + 1][lx] + tile[ly + 1][lx + 2] + tile[ly][lx + 1] + tile[ly + 2][lx + 1];
}

kernel void product(global float *c, global const float *a, global const float *b, uint n) {
    uint column = get_global_id(0), row = get_global_id(1);
    if (row >= n || column >= n) return;
    float sum = 0;
    for (uint k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + column];
    c[row * n + column] = sum;
}

kernel void tiled_product(global float *c, global const float *a, global const float *b, int n) {
    local float left[TILE][TILE], right[TILE][TILE];
    int lx = get_local_id(0), ly = get_local_id(1);
    int column = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int start = 0; start < n; start += TILE) {
        left[ly][lx] = a[row * n + start + lx];
        right[ly][lx] = b[(start + ly) * n + column];
        SYNC;
        for (int k = 0; k < TILE; k++) sum += left[ly][k] * right[k][lx];
        SYNC;
    }
    c[row * n + column] = sum;
}

kernel void transpose(global float *out, global const float *in, int width, int height) {
    local float tile[TILE][TILE + 1];
    int lx = get_local_id(0), ly = get_local_id(1);
    tile[ly][lx] = in[get_global_id(1) * width + get_global_id(0)];
    SYNC;
    out[(get_group_id(0) * TILE + ly) * height + get_group_id(1) * TILE + lx] = tile[lx][ly];
}

kernel void tree_sums(global float *out, global const float *x, local float *part) {
    size_t i = get_local_id(0);
    part[i] = x[get_global_id(0)];
    for (size_t step = get_local_size(0) / 2; step; step /= 2) {
        SYNC;
        if (i < step) part[i] += part[i + step];
    }
    if (i == 0) out[get_group_id(0)] = part[0];
}

uint inclusive_sum(local uint *part, uint value) {
    uint i = get_local_id(0);
    part[i] = value;
    SYNC;
    for (uint step = 1; step < get_local_size(0); step <<= 1) {
        uint before = i >= step ? part[i - step] : 0;
        SYNC;
        part[i] += before;
        SYNC;
    }
    return part[i];
}

kernel void scan(global uint *out, global const uint *in, local uint *part) {
    out[get_global_id(0)] = inclusive_sum(part, in[get_global_id(0)]);
}

// Exclusive, up a tree and down again, with two elements for each work-item.
kernel void tree_scan(global uint *out, global const uint *in, local uint *part) {
    int i = get_local_id(0), n = 2 * get_local_size(0), at = 2 * get_global_id(0), gap = 1;
    part[2 * i] = in[at];
    part[2 * i + 1] = in[at + 1];
    for (int active = n / 2; active > 0; active >>= 1, gap <<= 1) {
        SYNC;
        if (i < active) part[gap * (2 * i + 2) - 1] += part[gap * (2 * i + 1) - 1];
    }
    if (i == 0) part[n - 1] = 0;
    for (int active = 1; active < n; active <<= 1) {
        gap >>= 1;
        SYNC;
        if (i < active) {
            int low = gap * (2 * i + 1) - 1, high = low + gap;
            uint moved = part[low];
            part[low] = part[high];
            part[high] += moved;
        }
    }
    SYNC;
    out[at] = part[2 * i];
    out[at + 1] = part[2 * i + 1];
}

kernel void histogram(global uint *out, global const uint *in, uint n) {
    local uint counts[256];
    counts[get_local_id(0)] = 0;
    SYNC;
    for (uint i = get_global_id(0); i < n; i += get_global_size(0))
        atomic_inc(&counts[in[i] & 255]);
    SYNC;
    out[get_global_id(0)] = counts[get_local_id(0)];
}

// Sorts each group's keys by their low four bits.
kernel void radix_pass(global uint *out, global const uint *in, local uint *part) {
    local uint keys[256];
    uint i = get_local_id(0), key = in[get_global_id(0)];
    for (int bit = 0; bit < 4; bit++) {
        uint is_set = key >> bit & 1, ones = inclusive_sum(part, is_set);
        uint zeros = 256 - part[255];
        keys[is_set ? zeros + ones - 1 : i - ones] = key;
        SYNC;
        key = keys[i];
    }
    out[get_global_id(0)] = key;
}

kernel void bitonic_sort(global uint *out, global const uint *in, local uint *keys) {
    uint i = get_local_id(0), n = get_local_size(0);
    keys[i] = in[get_global_id(0)];
    SYNC;
    for (uint length = 2; length <= n; length <<= 1)
        for (uint gap = length >> 1; gap; gap >>= 1) {
            uint other = i ^ gap;
            if (other > i) {
                uint a = keys[i], b = keys[other];
                if ((a > b) == ((i & length) == 0)) keys[i] = b, keys[other] = a;
            }
            SYNC;
        }
    out[get_global_id(0)] = keys[i];
}

kernel void n_body(global float4 *out, global const float4 *bodies, local float4 *near) {
    int i = get_local_id(0), size = get_local_size(0);
    float4 own = bodies[get_global_id(0)], pull = 0;
    for (int start = 0; start < get_global_size(0); start += size) {
        near[i] = bodies[start + i];
        SYNC;
        for (int j = 0; j < size; j++) {
            float4 other = near[j], d = other - own;
            float inverse = rsqrt(d.x * d.x + d.y * d.y + d.z * d.z + 0.01f);
            pull += d * (other.w * inverse * inverse * inverse);
        }
        SYNC;
    }
    out[get_global_id(0)] = pull;
}

// Transforms of 512 points, by Stockham's method.
kernel void fft(global float2 *out, global const float2 *in) {
    local float2 points[512];
    int i = get_local_id(0), first = get_group_id(0) * 512;
    float2 a = in[first + i], b = in[first + i + 256];
    for (int length = 1; length < 512; length *= 2) {
        int k = i & (length - 1), to = 2 * i - k;
        float angle = -M_PI_F * k / length, c = cos(angle), s = sin(angle);
        float2 turned = (float2)(c * b.x - s * b.y, s * b.x + c * b.y);
        points[to] = a + turned;
        points[to + length] = a - turned;
        SYNC;
        a = points[i];
        b = points[i + 256];
        SYNC;
    }
    out[first + i] = a;
    out[first + i + 256] = b;
}

kernel void sparse_product(global float *out, global const int *starts, global const int *columns,
                           global const float *values, global const float *x) {
    int row = get_global_id(0);
    float sum = 0;
    for (int at = starts[row]; at < starts[row + 1]; at++) sum += values[at] * x[columns[at]];
    out[row] = sum;
}

kernel void transcendental(global float *out, global const float *x, global const float *y) {
    int i = get_global_id(0);
    float radius = sqrt(-2 * log(1 - x[i])), angle = 2 * M_PI_F * y[i];
    out[i] = exp(radius * cos(angle)) + pow(x[i] + 1, sin(angle));
}

kernel void convolve(global float *out, global const float *in, constant float *weights, int taps,
                     int width) {
    int x = get_global_id(0), y = get_global_id(1), in_width = width + taps - 1;
    float sum = 0;
    for (int row = 0; row < taps; row++)
        for (int column = 0; column < taps; column++)
            sum += weights[row * taps + column] * in[(y + row) * in_width + x + column];
    out[y * width + x] = sum;
}

kernel void escape_times(global int *out, int width, int most) {
    int x = get_global_id(0), y = get_global_id(1), steps = 0;
    float a = x / 256.0f - 2, b = y / 256.0f - 1, re = 0, im = 0;
    while (steps < most && re * re + im * im < 4) {
        float next = re * re - im * im + a;
        im = 2 * re * im + b;
        re = next;
        steps++;
    }
    out[y * width + x] = steps;
}
