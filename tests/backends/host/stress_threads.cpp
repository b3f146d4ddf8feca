// Random commands from several threads, on queues whose CPUs overlap. Each thread's commands form
// one chain over plain memory, so a fault in the ordering is a data race or a wrong count.

#include <assert.h>

#include <random>
#include <thread>
#include <vector>

#include "_threads.cpp"

// Lets there be more workers than this machine has CPUs.
extern "C" int pthread_attr_setaffinity_np(pthread_attr_t *, size_t, const cpu_set_t *) noexcept {
    return 0;
}

constexpr int GROUPS = 12, STEPS = 5000;
constexpr size_t LONG_BYTES = BRIEF_TRANSFER_BYTES + 16;

struct Record {
    int **arguments;
    int next_group;
};

static void bump(void *shared, char *local, char *) {
    Record *record = (Record *)shared;
    for (int group; (group = __atomic_fetch_add(&record->next_group, 1, __ATOMIC_RELAXED)) < GROUPS;) {
        (*record->arguments)[group] += *local = 1;
        if (group % 5 == 0 && (*record->arguments)[group] % 16 == 0) sched_yield();
    }
}

static void drive(const std::vector<Team *> &teams, unsigned seed) {
    std::mt19937 random(seed);
    std::vector<int> first(LONG_BYTES / sizeof(int)), second(first);
    int *counts = first.data(), *spare = second.data(), expected = 0;
    Queue *queues[3], *queue;
    for (Queue *&each : queues) queue = each = new_queue(teams[random() % teams.size()]);
    for (int step = 0; step < STEPS; step++) {
        Command *event = new_event(queue);
        Queue *&chosen = queues[random() % 3];
        if (random() % 16 == 0) {
            drop_queue(chosen);
            chosen = new_queue(teams[random() % teams.size()]);
        }
        queue = chosen;
        enqueue_marker(queue, event);
        drop_event(event);
        if (unsigned choice = random() % 64; choice < 40) {
            Record record = {};
            size_t workers = 1 + random() % queue->team->count;
            Plan plan = {bump, (char *)&record, sizeof record, 0, sizeof counts, "", 0, 64, 0, workers};
            enqueue_launch(queue, &plan, (char *)&counts);
            expected++;
        } else if (choice < 56) {
            size_t nbytes = choice == 40 ? LONG_BYTES : GROUPS * sizeof(int);
            enqueue_copy(queue, (char *)spare, (char *)counts, nbytes);
            enqueue_fill(queue, (char *)counts, "0123456789abcdef", nbytes);
            std::swap(counts, spare);
        } else if (choice < 60) {
            await_queue(queue, 20e-6);
        } else {
            while (await_queue(queue, 1000) < 0) continue;  // a lost wake-up is a hang
            for (int group = 0; group < GROUPS; group++) assert(counts[group] == expected);
        }
    }
    while (await_queue(queue, 1000) < 0) continue;
    for (int group = 0; group < GROUPS; group++) assert(counts[group] == expected);
    for (Queue *each : queues) drop_queue(each);
}

int main() {
    const int cpus[] = {0, 1, 2, 3, 4, 5}, spans[][2] = {{0, 6}, {0, 3}, {3, 3}, {2, 2}, {0, 1}};
    static auto &teams = *new std::vector<Team *>;
    for (auto [start, count] : spans) assert(!new_team(cpus + start, count, &teams.emplace_back()));
    std::vector<std::jthread> threads;
    for (unsigned seed = 0; seed < 4; seed++) threads.emplace_back(drive, teams, seed);
}
