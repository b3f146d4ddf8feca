// Tells the address space of a generic pointer. A kernel that asks is never split, so its private
// memory is on the fibers' stacks, and its __local variables are this library's thread-local data.

#include <link.h>

namespace hetero_host {

struct Span {
    const void *start;
    size_t bytes;
    bool holds(const void *address) const { return size_t(address) - size_t(start) < bytes; }
};

static thread_local Span own_data;

static int find_own_data(dl_phdr_info *library, size_t, void *) {
    for (int i = 0; i < library->dlpi_phnum; i++) {
        const Span data{library->dlpi_tls_data, library->dlpi_phdr[i].p_memsz};
        if (library->dlpi_phdr[i].p_type == PT_TLS && data.holds(&own_data)) own_data = data;
    }
    return own_data.bytes != 0;
}

}  // namespace hetero_host

HETERO_FUNCTION bool hetero_is_local(hetero_item &item, const void *address) {
    using namespace hetero_host;
    if (!own_data.bytes) dl_iterate_phdr(find_own_data, nullptr);
    const Thread &thread = *item.fiber->thread;
    return own_data.holds(address) || Span{thread.local, thread.launch.local_bytes}.holds(address);
}

HETERO_FUNCTION bool hetero_is_private(hetero_item &item, const void *address) {
    const hetero_host::Thread &thread = *item.fiber->thread;
    return hetero_host::Span{thread.stacks, thread.launch.fibers * thread.launch.stack_bytes}.holds(address);
}
