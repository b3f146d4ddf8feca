// One thread for each CPU, which all queues share, so that kernels never compete for a CPU.

#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>

namespace {

constexpr int MAX_CPUS = 8192;  // Linux's own limit
// About what it costs to sleep and be woken. Spinning never yields: on a busy machine, that would
// give away a whole time slice.
constexpr double SPIN_SECONDS = 50e-6;
// The first worker has a launch to itself for this long. Sharing one that is over by then would
// only move its data from cache to cache.
constexpr double HEAD_START_SECONDS = 4e-6;

struct alignas(CACHE_LINE) Worker {
    Shared<Command *> launch;  // the one that it has been offered, or is running
    Shared<double> joins_at;
    bool exists, is_running, is_asleep;
    sem_t alarm;
    Worker *next_to_wake;
    char *scratch;
    size_t scratch_bytes;
};

Worker workers[MAX_CPUS];
Command *open_launches;  // those with vacancies, oldest first

void start(Command *ready, const Worker *self = nullptr, const Team *transfers_for = nullptr);

int cpu_of(const Worker *worker) { return worker - workers; }

void relax() {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
}

// A detached thread that leaves signals to Python's threads, apart from its own faults.
int spawn(void *(*body)(void *), void *argument, const int *cpus, int count) {
    cpu_set_t allowed[MAX_CPUS / CPU_SETSIZE] = {};
    for (int i = 0; i < count; i++) CPU_SET_S(cpus[i], sizeof allowed, allowed);
    sigset_t blocked, before;
    sigfillset(&blocked);
    const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};
    for (int fault : faults) sigdelset(&blocked, fault);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    int error = pthread_attr_setaffinity_np(&attributes, sizeof allowed, allowed);
    pthread_t thread;
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    if (!error) error = pthread_create(&thread, &attributes, body, argument);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    pthread_attr_destroy(&attributes);
    return error;
}

// Holds the mutex, and wakes workers only after it, or they would wake just to wait for it.
struct Dispatcher {
    Worker *to_wake = nullptr;

    Dispatcher() { pthread_mutex_lock(&mutex); }

    ~Dispatcher() {
        pthread_mutex_unlock(&mutex);
        while (Worker *worker = to_wake) {
            to_wake = worker->next_to_wake;
            sem_post(&worker->alarm);
        }
    }

    void offer(Worker *worker, Command *command, double joins_at = 0) {
        command->launch.vacancies--;
        command->launch.offers++;
        worker->joins_at.set(joins_at);
        worker->launch.set(command);
        if (!worker->is_asleep) return;
        worker->is_asleep = false;
        worker->next_to_wake = to_wake;
        to_wake = worker;
    }

    // Idle workers are asked now, the cheapest first. Busy ones join when they come free.
    void open(Command *command, const Worker *self) {
        const Team *team = command->team;
        const int taken = callers_cpu.get();
        const double soon = now() + HEAD_START_SECONDS;
        for (int cost = 0; cost < 4; cost++)
            for (int i = 0; i < team->count && command->launch.vacancies; i++) {
                Worker *worker = &workers[team->cpus[i]];
                if (worker->launch.get()) continue;
                int its_cost = team->cpus[i] == taken ? 3 : worker->is_asleep ? 2 : 1;
                if (cost == (worker == self ? 0 : its_cost))
                    offer(worker, command, command->launch.offers ? soon : 0);
            }
        if (!command->launch.vacancies) return;
        command->link = nullptr;
        *place_of(nullptr) = command;
    }

    // Once one worker is through, no group is left for those that have not begun.
    void close(Command *command) {
        if (command->launch.vacancies) pop(*place_of(command));
        command->launch.vacancies = 0;
        for (const int *cpu = command->team->cpus; command->launch.offers; cpu++) {
            Worker *worker = &workers[*cpu];
            if (worker->launch.get() != command || worker->is_running) continue;
            command->launch.offers--;
            reassign(worker);
        }
    }

    void reassign(Worker *worker) {
        worker->launch.set(nullptr);
        for (Command **place = &open_launches; Command *command = *place; place = &command->link)
            for (int i = 0; i < command->team->count; i++)
                if (command->team->cpus[i] == cpu_of(worker)) {
                    offer(worker, command);
                    if (!command->launch.vacancies) pop(*place);
                    return;
                }
    }

    static Command **place_of(const Command *command) {
        Command **place = &open_launches;
        while (*place != command) place = &(*place)->link;
        return place;
    }
};

void spin_for_an_offer(const Worker *self) {
    for (double idle_since = now(); callers_cpu.get() != cpu_of(self); relax()) {
        const double time = now();
        if (self->launch.get()) {
            if (time >= self->joins_at.get()) return;
            idle_since = time;
        }
        if (time > idle_since + SPIN_SECONDS) return;
    }
}

Command *join_a_launch(Worker *self) {
    for (;;) {
        spin_for_an_offer(self);
        {
            Locked locked;
            if (Command *command = self->launch.get()) {
                command->launch.offers--;
                command->launch.running++;
                self->is_running = true;
                return command;
            }
            self->is_asleep = true;
        }
        while (sem_wait(&self->alarm)) continue;
    }
}

// Says whether it was the last to leave.
bool leave(Worker *self, Command *command, int error) {
    Dispatcher dispatcher;
    if (error) command->error = error;
    dispatcher.close(command);
    self->is_running = false;
    dispatcher.reassign(self);
    return !--command->launch.running;
}

// It is kept between launches, since faulting in a page for each fiber is slow.
int reserve_scratch(Worker *self, size_t nbytes) {
    if (nbytes <= self->scratch_bytes) return 0;
    void *pages = mmap(nullptr, nbytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) return errno;
    madvise(pages, nbytes, MADV_NOHUGEPAGE);  // huge pages would make all the spare room resident
    if (self->scratch) munmap(self->scratch, self->scratch_bytes);
    self->scratch = (char *)pages;
    self->scratch_bytes = nbytes;
    return 0;
}

void *serve(void *worker) {
    Worker *self = (Worker *)worker;
    pthread_setname_np(pthread_self(), "hetero-worker");
    for (;;) {
        Command *command = join_a_launch(self), *ready = nullptr;
        const Launch &launch = command->launch;
        int error = reserve_scratch(self, launch.local_bytes + launch.stacks_bytes);
        if (!error) launch.run(launch.record, self->scratch, self->scratch + launch.local_bytes);
        if (!leave(self, command, error)) continue;
        if (launch.prints) fflush(stdout);
        finish(command, ready);
        start(ready, self);
    }
}

int ensure_worker(int cpu) {
    static pthread_mutex_t hiring = PTHREAD_MUTEX_INITIALIZER;
    if (cpu < 0 || cpu >= MAX_CPUS) return EINVAL;
    Worker *worker = &workers[cpu];
    int error = 0;
    pthread_mutex_lock(&hiring);
    if (!worker->exists) {
        sem_init(&worker->alarm, 0, 0);
        error = spawn(serve, worker, &cpu, 1);
        worker->exists = !error;
    }
    pthread_mutex_unlock(&hiring);
    return error;
}

}  // namespace
