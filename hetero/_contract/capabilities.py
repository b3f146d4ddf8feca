"""What a backend declares that it can do, beyond the required methods."""

from enum import Flag, auto


class Capability(Flag):
    """The values of `Backend.capabilities`. Combine them with `|`."""

    NONE = 0
    TIMING = auto()
    """It has `elapsed`, so its devices get the aspect `timing`."""
    FOREIGN_MEMORY = auto()
    """It has `find_foreign`, so it is asked about addresses that hetero did not allocate."""
    CONCURRENT_PLATFORMS = auto()
    """Queues of two of its platforms may be called at the same time."""
    IMAGES = auto()
    """It has `create_image`, `write_image` and `read_image`, so devices may list `image`."""


_IMPLIED_BY_METHOD = {
    Capability.TIMING: "elapsed",
    Capability.FOREIGN_MEMORY: "find_foreign",
    Capability.IMAGES: "create_image",
}


def capabilities_of(backend: object, contract: type) -> Capability:
    """What the nearest declaration says, and what methods defined since that one imply.

    Backends from before there were declarations define methods and declare nothing.
    """
    found = Capability.NONE
    defined: dict[str, object] = {}
    for names in map(vars, (backend, *type(backend).__mro__)):
        if isinstance(names.get("capabilities"), Capability):
            found = names["capabilities"]
            break
        defined = {**names, **defined}
    for capability, method in _IMPLIED_BY_METHOD.items():
        if method in defined:
            is_real = defined[method] is not getattr(contract, method)
            found = found | capability if is_real else found & ~capability
    return found
