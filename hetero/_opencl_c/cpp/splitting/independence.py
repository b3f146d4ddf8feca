"""Whether the compiler may be told that the passes of a loop over work-items share no memory."""

from collections.abc import Sequence

from hetero._opencl_c.cpp.splitting.shapes import Shapes
from hetero._opencl_c.cpp.splitting.steps import Level, Loop, Step, Term, expressions_in


def are_independent(steps: Sequence[Step], shapes: Shapes) -> bool:
    """Between barriers they are, but compilers read more into the promise.

    They may then reorder one work-item's accesses that are not consecutive, and they take private
    arrays, which every pass reuses, to be included.
    """

    def is_plain(place: Term) -> bool:
        return place.type.form == "scalar" and shapes.is_consecutive(place)

    has_stored = any(
        isinstance(inner, Loop) and any(found.stores for found in expressions_in([inner]))
        for step in steps
        for inner in step.walk()
    )
    for found in expressions_in(steps):
        if found.is_opaque or len(found.stores) > 1 or not all(map(is_plain, found.stores)):
            return False
        if any(variable.escapes for variable in found.inputs):
            return False
        is_nested = found.stores and found.stores[0] not in found.root.parts[:1]
        for place in found.loads if has_stored or is_nested else ():
            is_shared = shapes.of(place).level < Level.ITEM
            if not is_plain(place) and not is_shared:
                return False
        has_stored |= bool(found.stores)
    return True
