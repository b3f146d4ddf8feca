// Tells the host of bad data. The next wait raises an error with the first details that were given.

typedef struct {
    int is_claimed, is_set;
    long details[3];
} Alarm;

static void sound_alarm(__global void *record, long first, long second, long third) {
    volatile __global Alarm *alarm = (volatile __global Alarm *)record;
    if (!alarm->is_claimed && !atomic_xchg(&alarm->is_claimed, 1)) {
        alarm->details[0] = first;
        alarm->details[1] = second;
        alarm->details[2] = third;
        mem_fence(CLK_GLOBAL_MEM_FENCE); // the host may look while this kernel runs
        alarm->is_set = 1;
    }
}
