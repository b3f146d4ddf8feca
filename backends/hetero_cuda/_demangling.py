"""The names of types in namespaces, classes and templates, mangled by NVRTC before 12.9."""

import ctypes
import re
from functools import cache

from hetero_cuda._toolkit import nvrtc_version

_SCOPE = re.compile(r"(\w+|\(anonymous namespace\))::")


@cache
def _cpp_runtime() -> ctypes.CDLL | None:
    try:
        runtime = ctypes.CDLL("libstdc++.so.6")
    except OSError:  # as on Windows
        return None
    runtime.__cxa_demangle.restype = ctypes.c_void_p
    return runtime


def plain_name(name: str) -> str:
    """As later releases give it, without scopes: `Box<Inner>` for `outer::Box<outer::Inner>`."""
    if not name.startswith("_Z") or nvrtc_version()[0] > 12 or not (runtime := _cpp_runtime()):
        return name
    address = runtime.__cxa_demangle(name.encode(), None, None, None)
    if not address:
        return name
    full = ctypes.string_at(address).decode()
    ctypes.CDLL(None).free(ctypes.c_void_p(address))
    if "{" in full:  # an unnamed type or a lambda, which later releases leave mangled too
        return name
    return _SCOPE.sub("", full).rpartition(">::")[2]
