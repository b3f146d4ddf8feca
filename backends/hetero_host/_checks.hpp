// What the search for races needs. The threads of a checked launch take turns: one runs until it
// has no more groups, or until it seems to wait for another's.

#include <sys/mman.h>
#include <unistd.h>

namespace hetero_host {

// Mirrors the record of a checked Schedule in _kernel.py.
struct CheckedLaunch {
    Launch launch;
    size_t tickets, turn, users;
    char *scratch;
    size_t scratch_bytes, used_bytes;

    void wait_for_a_turn(size_t ticket) {
        while (__atomic_load_n(&turn, __ATOMIC_ACQUIRE) != ticket) usleep(20);
    }
    size_t take_a_ticket() { return __sync_fetch_and_add(&tickets, 1); }
    void end_turn() { __sync_fetch_and_add(&turn, 1); }
};

static thread_local CheckedLaunch *checked;

// Once no thread is inside, no group is left for one that comes later.
extern "C" void hetero_host_run_checked(CheckedLaunch *shared, char *local, char *stacks) {
    checked = shared;
    shared->wait_for_a_turn(shared->take_a_ticket());
    shared->users++;
    hetero_host_run(&shared->launch, local, stacks);
    if (!--shared->users && shared->scratch) {
        munmap(shared->scratch, shared->scratch_bytes);
        shared->scratch = nullptr;
    }
    shared->end_turn();
}

}  // namespace hetero_host

// Zeros that last until the launch ends, or null. Only touched pages take memory.
HETERO_FUNCTION void *hetero_scratch(size_t bytes) {
    hetero_host::CheckedLaunch &own = *hetero_host::checked;
    if (!own.scratch_bytes) {
        own.scratch_bytes = size_t(sysconf(_SC_PHYS_PAGES)) / 4 * sysconf(_SC_PAGE_SIZE);
        const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
        void *pages = mmap(nullptr, own.scratch_bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
        own.scratch = pages == MAP_FAILED ? nullptr : (char *)pages;
    }
    if (!own.scratch || bytes > own.scratch_bytes - own.used_bytes) return nullptr;
    own.used_bytes += bytes;
    return own.scratch + own.used_bytes - bytes;
}

HETERO_FUNCTION void hetero_let_others_run() {
    hetero_host::CheckedLaunch &own = *hetero_host::checked;
    const size_t ticket = own.take_a_ticket();
    own.end_turn();
    own.wait_for_a_turn(ticket);
}
