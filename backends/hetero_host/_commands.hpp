// Commands, and the order among them. A queue is a chain of commands and needs no thread: whoever
// finishes one starts those that it held up. The C library alone is used, which compiles quickly.

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

namespace {

constexpr size_t CACHE_LINE = 64;

// Guards the links between commands, and what each worker is doing. No holder makes a system call.
pthread_mutex_t mutex = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;

struct Locked {
    Locked() { pthread_mutex_lock(&mutex); }
    ~Locked() { pthread_mutex_unlock(&mutex); }
};

// A value that is also read without the mutex.
template <class T> struct Shared {
    T value;
    T get() const {
        T result;
        __atomic_load(&value, &result, __ATOMIC_ACQUIRE);
        return result;
    }
    void set(T next) { __atomic_store(&value, &next, __ATOMIC_RELEASE); }
};

// The CPUs of a device or slice. It is never freed.
struct Team {
    int count;
    int cpus[];
};

struct Transfer {
    char *dst;
    const char *src;  // null in a fill
    size_t nbytes;
    char pattern[16];
};

struct Launch {
    // Runs work-groups until none is left. Every worker in the launch calls it with one record.
    void (*run)(void *record, char *local, char *stacks);
    void *record;
    size_t local_bytes, stacks_bytes;
    bool prints;
    int vacancies, offers, running;  // workers that may yet join, have been asked to, and have
};

enum Kind { MARKER, TRANSFER, LAUNCH };
enum State { UNFINISHED, AWAITED, DONE };

struct Command {
    Kind kind;
    Shared<State> state;
    int references;
    int error;     // an errno: its own, or that of a command which it follows
    int blockers;  // the unfinished commands that it follows
    int waiters_cpu;
    const Team *team;
    Command *next;       // in its queue
    Command *followers;  // the markers that hold other queues until it is done
    Command *link;       // in a list: of followers, then of ready commands, then of open launches
    union {
        double seconds;  // when a marker was reached
        Transfer transfer;
        Launch launch;
    };
};

// Where the program's own thread last ran, or -1 while it sleeps. Workers leave it that CPU.
Shared<int> callers_cpu = {-1};

void note_caller(int cpu) {
    if (callers_cpu.get() != cpu) callers_cpu.set(cpu);
}

double now() {
    timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

// Its one reference is dropped when it is done.
Command *new_command(Kind kind, const Team *team, size_t extra_bytes = 0) {
    Command *command = (Command *)malloc(sizeof(Command) + extra_bytes);
    if (!command) return nullptr;
    memset(command, 0, sizeof(Command));
    command->kind = kind;
    command->team = team;
    command->references = 1;
    return command;
}

Command *keep(Command *command) {
    __atomic_add_fetch(&command->references, 1, __ATOMIC_RELAXED);
    return command;
}

// It takes no lock, so a forked child may call it.
void drop(Command *command) {
    if (!__atomic_sub_fetch(&command->references, 1, __ATOMIC_ACQ_REL)) free(command);
}

void push(Command *&list, Command *command) {
    command->link = list;
    list = command;
}

Command *pop(Command *&list) {
    Command *first = list;
    if (first) list = first->link;
    return first;
}

void inherit_error(Command *command, const Command *earlier) {
    if (earlier->error) command->error = earlier->error;
}

// Needs the mutex. If it says that `command` has to wait, the caller links the two.
bool is_held_up(Command *command, const Command *earlier) {
    if (earlier->state.get() == DONE) {
        inherit_error(command, earlier);
        return false;
    }
    command->blockers++;
    return true;
}

// Adds to `ready` the commands that waited for this one alone.
void finish(Command *command, Command *&ready) {
    bool is_awaited;
    {
        Locked locked;
        if (command->next) {
            inherit_error(command->next, command);
            if (!--command->next->blockers) push(ready, command->next);
        }
        while (Command *follower = pop(command->followers)) {
            inherit_error(follower, command);
            if (!--follower->blockers) push(ready, follower);
        }
        is_awaited = command->state.get() == AWAITED;
        if (is_awaited) note_caller(command->waiters_cpu);
        command->state.set(DONE);
    }
    if (is_awaited) syscall(SYS_futex, &command->state, FUTEX_WAKE_PRIVATE, INT_MAX);
    drop(command);
}

// Returns early on a signal, so that Python can handle it.
void sleep_until_done(Command *command, double seconds) {
    {
        Locked locked;
        if (command->state.get() == DONE) return;
        command->state.set(AWAITED);
        command->waiters_cpu = sched_getcpu();
        note_caller(-1);
    }
    timespec limit = {(time_t)seconds, (long)((seconds - (time_t)seconds) * 1e9)};
    syscall(SYS_futex, &command->state, FUTEX_WAIT_PRIVATE, AWAITED, &limit);
}

}  // namespace
