// C11's memory orders and OpenCL C's scopes, with the values that predefined.h gives them.

enum { order_relaxed, order_acquire = 2, order_release, order_acq_rel, order_seq_cst };
enum { scope_work_group = 1, scope_device, scope_all_devices };

HETERO_FUNCTION bool releases(int order) { return order >= order_release; }
HETERO_FUNCTION bool acquires(int order) { return order == order_acquire || order > order_release; }

// No memory of hetero's is atomic between devices, so the widest scope is the device's.
HETERO_FUNCTION bool is_past_the_group(int scope) {
    return scope == scope_device || scope == scope_all_devices;
}

// The lowest of the flags is that of __local memory.
HETERO_FUNCTION void fence_within(hetero_item &item, int scope, uint flags = ~0u) {
    item.fence(flags > 1 && is_past_the_group(scope));
}
