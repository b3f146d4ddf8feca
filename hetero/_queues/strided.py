"""Single commands that copy or fill elements at even steps. Each is a launch of one kernel."""

import sys
from typing import Any

from hetero._memory.allocation import Region
from hetero._memory.array import Array, is_read_only
from hetero._memory.window import Span, Window, new_span, span_of
from hetero._queues.strided_plans import make_plan
from hetero._queues.submitter import Submitter
from hetero._queues.transfer import can_use

_MAX_PLANS = 1024
_plans: dict[tuple[Any, ...], Any] = {}


def _plan_for(queue: Submitter, dst: Span, src: Span, fills: bool) -> Any:
    where = ((dst.ptr | src.ptr) & 15, queue.device.type == "cpu")
    key = (dst.shape, dst.itemsize, dst.strides, src.strides, *where, fills)
    plan = _plans.get(key)
    if plan is None:
        if len(_plans) >= _MAX_PLANS:
            _plans.clear()
        plan = _plans[key] = make_plan(*key)
    return plan


def copy_strided(queue: Submitter, dst: Span, src: Span) -> None:
    """They have one shape, share no element, and are where the queue's device can use them."""
    kernel, arguments, size, group, _ = _plan_for(queue, dst, src, False)
    queue.launch(kernel, (dst, src, *arguments), size, group, None, 0, None)


def fill_strided(queue: Submitter, dst: Span, pattern: bytes) -> bool:
    """Does nothing, and says so, unless the pattern fits one of the kernel's words."""
    kernel, arguments, size, group, word_bytes = _plan_for(queue, dst, dst, True)
    if word_bytes % len(pattern):
        return False
    value = int.from_bytes(pattern * (word_bytes // len(pattern)), sys.byteorder)
    queue.launch(kernel, (dst, value, *arguments), size, group, None, 0, None)
    return True


def packed_like(model: Span, region: Region) -> Span:
    """A region of the right size as the model's elements, without gaps."""
    return new_span(region, region.ptr, model.shape, None, model.itemsize)


def copy_if_window(queue: Submitter, dst: Any, src: Any) -> bool:
    """Makes the usual copies of windows, in which there is nothing to refuse, without delay."""
    target, source = _plain_span(dst), _plain_span(src)
    if target is None or source is None or (target.strides is None and source.strides is None):
        return False
    is_apart = target.ptr + target.nbytes <= source.ptr or source.ptr + source.nbytes <= target.ptr
    if not (is_apart and target.shape == source.shape and dst.dtype is src.dtype):
        return False
    if is_read_only(target.owner) or not (can_use(queue, target) and can_use(queue, source)):
        return False
    copy_strided(queue, target, source)
    return True


def _plain_span(side: Any) -> Span | None:
    if type(side) is Window:
        return span_of(side)
    if type(side) is not Array:
        return None
    array = side
    return new_span(array, array.ptr, array.shape, None, array.dtype.itemsize)
