// Right kernels, for test_mutations.py to spoil. Each bound guards an access on its own line.

kernel void saxpy(global float *out, global const float *x, global const int *index, int n) {
    int i = get_global_id(0);
    if (i < n) out[i] = 2 * x[i];
}

kernel void gather(global float *out, global const float *x, global const int *index, int n) {
    int i = get_global_id(0);
    float sum = 0;
    for (int k = i; k < n; k++) sum += x[index[k]];
    if (i < n) out[i] = sum;
}

kernel void smooth(global float *out, global const float *x, global const int *index, int n) {
    local float tile[34];
    float weights[3] = {0.25f, 0.5f, 0.25f}, sum = 0;
    int i = get_global_id(0), l = get_local_id(0);
    tile[l + 1] = i < n ? x[i] : 0;
    if (l == 0) tile[0] = i ? x[i - 1] : 0;
    if (l == 31) tile[33] = x[min(i + 1, n - 1)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < 3; k++) sum += weights[k] * tile[l + k];
    if (i < n) out[i] = sum;
}

kernel void scan(global float *out, global const float *x, global const int *index, int n) {
    local float part[32];
    int i = get_global_id(0), l = get_local_id(0);
    part[l] = i < n ? x[i] : 0;
    for (int step = 1; step != 32; step *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        float before = l >= step ? part[l - step] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        part[l] += before;
    }
    if (i < n) out[i] = part[l];
}

kernel void count(global float *out, global const float *x, global const int *index, int n) {
    local int counts[32];
    int i = get_global_id(0), l = get_local_id(0);
    counts[l] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (i < n) atomic_inc(&counts[index[i] % 32]);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (i < n) out[i] = counts[l];
}
