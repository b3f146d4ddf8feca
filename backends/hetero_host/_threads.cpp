// What _threads.py calls. Nothing here knows of Python. A function that can fail returns an errno.

#include "_commands.hpp"
#include "_workers.hpp"

namespace {

// Moving this much takes about as long as starting a thread to do it.
constexpr size_t BRIEF_TRANSFER_BYTES = 256 << 10;
constexpr size_t COMMAND_COST_IN_BYTES = 1 << 10;

void move_bytes(const Transfer &transfer) {
    char *dst = transfer.dst, pattern[sizeof transfer.pattern];
    size_t left = transfer.nbytes;
    memcpy(pattern, transfer.pattern, sizeof pattern);
    if (transfer.src) {
        memmove(dst, transfer.src, left);
    } else if (!memcmp(pattern, pattern + 1, sizeof pattern - 1)) {
        memset(dst, pattern[0], left);
    } else {
        for (; left >= sizeof pattern; left -= sizeof pattern, dst += sizeof pattern)
            memcpy(dst, pattern, sizeof pattern);
        memcpy(dst, pattern, left);
    }
}

// Long transfers have a thread of their own, so they neither wait for a kernel nor hold one up.
void *run_transfers(void *first) {
    Command *command = (Command *)first;
    pthread_setname_np(pthread_self(), "hetero-transfer");
    command->link = nullptr;
    start(command, nullptr, command->team);
    return nullptr;
}

// Hands on or runs each ready command, and those that this makes ready in turn. That is brief,
// except on a thread that was started for a team's transfers and has nothing else to see to.
void start(Command *ready, const Worker *self, const Team *transfers_for) {
    size_t moved = 0;
    while (Command *command = pop(ready)) {
        if (command->error) {
            // What it was to work on has not been computed.
        } else if (command->kind == LAUNCH) {
            Dispatcher().open(command, self);
            continue;
        } else if (command->kind == TRANSFER) {
            const Team *team = command->team;
            moved += command->transfer.nbytes + COMMAND_COST_IN_BYTES;
            bool runs_here = moved <= BRIEF_TRANSFER_BYTES || (team == transfers_for && !ready);
            if (!runs_here && !spawn(run_transfers, command, team->cpus, team->count)) continue;
            move_bytes(command->transfer);
        } else {
            command->seconds = now();
        }
        finish(command, ready);
    }
}

struct Queue {
    const Team *team;
    Command *last;
};

// Mirrors Plan in _threads.py.
struct Plan {
    void (*run)(void *record, char *local, char *stacks);
    const char *record;
    size_t record_bytes, arguments_field, block_bytes;
    const char *after_block;
    size_t after_block_bytes, local_bytes, stacks_bytes, workers, prints;
};

int submit(Queue *queue, Command *command, Command *event = nullptr) {
    if (!command) return ENOMEM;
    note_caller(sched_getcpu());
    Command *previous, *ready = nullptr;
    {
        Locked locked;
        previous = queue->last;
        queue->last = keep(command);
        if (is_held_up(command, previous)) previous->next = command;
        if (event && is_held_up(command, event)) push(event->followers, command);
        if (!command->blockers) push(ready, command);
    }
    drop(previous);
    start(ready);
    return 0;
}

bool has_work(int cpu) { return cpu >= 0 && cpu < MAX_CPUS && workers[cpu].launch.get(); }

}  // namespace

extern "C" {

int new_team(const int *cpus, int count, Team **made) {
    for (int i = 0; i < count; i++)
        if (int error = ensure_worker(cpus[i])) return error;
    Team *team = *made = (Team *)malloc(sizeof(Team) + count * sizeof(int));
    if (!team) return ENOMEM;
    team->count = count;
    memcpy(team->cpus, cpus, count * sizeof(int));
    return 0;
}

Queue *new_queue(const Team *team) {
    Queue *queue = (Queue *)malloc(sizeof(Queue));
    if (queue && (queue->last = new_command(MARKER, team))) {
        queue->team = team;
        queue->last->state.set(DONE);
        return queue;
    }
    free(queue);
    return nullptr;
}

// Its unfinished commands still run.
void drop_queue(Queue *queue) {
    drop(queue->last);
    free(queue);
}

int enqueue_copy(Queue *queue, char *dst, const char *src, size_t nbytes) {
    Command *command = new_command(TRANSFER, queue->team);
    if (command) command->transfer = {dst, src, nbytes, {}};
    return submit(queue, command);
}

int enqueue_fill(Queue *queue, char *dst, const char *sixteen_bytes, size_t nbytes) {
    Command *command = new_command(TRANSFER, queue->team);
    if (!command) return ENOMEM;
    command->transfer = {dst, nullptr, nbytes, {}};
    memcpy(command->transfer.pattern, sixteen_bytes, sizeof command->transfer.pattern);
    return submit(queue, command);
}

// The command has its own copy of the record and, after that, of the arguments.
int enqueue_launch(Queue *queue, const Plan *plan, const char *block) {
    size_t nbytes = plan->record_bytes + plan->block_bytes + plan->after_block_bytes;
    Command *command = new_command(LAUNCH, queue->team, nbytes + 2 * CACHE_LINE);
    if (!command) return ENOMEM;
    auto aligned = [](char *address) { return address + -(size_t)address % CACHE_LINE; };
    char *record = aligned((char *)(command + 1));
    char *arguments = aligned(record + plan->record_bytes);
    memcpy(record, plan->record, plan->record_bytes);
    memcpy(record + plan->arguments_field, &arguments, sizeof arguments);
    memcpy(arguments, block, plan->block_bytes);
    memcpy(arguments + plan->block_bytes, plan->after_block, plan->after_block_bytes);
    command->launch = {
        plan->run, record, plan->local_bytes, plan->stacks_bytes, plan->prints != 0,
        (int)plan->workers, 0, 0,
    };
    return submit(queue, command);
}

// It notes the time, and first waits for the event if there is one.
int enqueue_marker(Queue *queue, Command *event) {
    return submit(queue, new_command(MARKER, queue->team), event);
}

// An event is a reference to the newest command.
Command *new_event(Queue *queue) {
    Locked locked;
    return keep(queue->last);
}

void drop_event(Command *event) { drop(event); }

double event_seconds(const Command *event) { return event->seconds; }

// -1 while it is unfinished, and then 0 or an errno.
int event_status(const Command *event) { return event->state.get() == DONE ? event->error : -1; }

int await_event(Command *event, double seconds) {
    const int cpu = sched_getcpu();
    note_caller(cpu);
    const double deadline = now() + (seconds < SPIN_SECONDS ? seconds : SPIN_SECONDS);
    while (event_status(event) < 0 && !has_work(cpu) && now() < deadline) relax();
    if (event_status(event) < 0 && seconds > 0) sleep_until_done(event, seconds);
    return event_status(event);
}

int await_queue(Queue *queue, double seconds) {
    Command *event = new_event(queue);
    int status = await_event(event, seconds);
    drop(event);
    return status;
}

}  // extern "C"
