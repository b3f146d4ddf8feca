// Tells the host of bad data. The next wait raises an error with the first details that were given.

typedef struct {
    int is_set;
    long details[3];
} Alarm;

static void sound_alarm(__global void *record, long first, long second, long third) {
    volatile __global Alarm *alarm = (volatile __global Alarm *)record;
    if (!alarm->is_set && !atomic_xchg(&alarm->is_set, 1)) {
        alarm->details[0] = first;
        alarm->details[1] = second;
        alarm->details[2] = third;
    }
}
