"""A program's text and settings, in the form that compilers are given."""

from dataclasses import dataclass
from pathlib import Path

from hetero._base.errors import BuildError, InvalidValueError

MAX_SOURCE_BYTES = 16 << 20


@dataclass(frozen=True)
class Source:
    """`text` has no BOM, and its lines end in a line feed. `name` is for diagnostics.

    Every -D and -I has been moved from `options` into `defines` and `include_dirs`. The folders
    are absolute; that of a program read from a file comes first. `instances` asks for kernels that
    exist only on demand, such as the template instance `scale<float>`.

    `headers` holds the text that each path had when the program's includes were first followed,
    or None where there was no file. Searching `include_dirs` finds those texts. If the disk has
    changed since, the folders are copies, and each text here is one `#include` of its copy.

    `checked` asks `translate_opencl_c` for kernels that report their own bugs. It is set only for
    devices with the aspect `bounds_checks`.
    """

    text: str
    name: str = "<source>"
    language: str = "opencl"
    defines: tuple[tuple[str, str], ...] = ()
    include_dirs: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    instances: tuple[str, ...] = ()
    headers: tuple[tuple[str, str | None], ...] = ()
    checked: bool = False


def check_source_size(nbytes: int, name: str) -> None:
    if nbytes > MAX_SOURCE_BYTES:
        raise InvalidValueError(
            f"{name} is past the limit of {MAX_SOURCE_BYTES >> 20} MiB of source"
        )


def read_source_file(path: Path) -> str:
    """The text of a UTF-8 source or header file."""
    try:
        # Reading a bounded amount also ends on an endless file.
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_SOURCE_BYTES + 1)
    except UnicodeDecodeError as error:
        raise BuildError(f"{path} is not UTF-8 ({error.reason}): save it as UTF-8") from None
    except OSError as error:
        raise InvalidValueError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:  # no file can have this name
        raise InvalidValueError(f"cannot read {str(path)!r}: {error}") from None
    check_source_size(len(text.encode()), str(path))
    if "\0" in text:
        raise BuildError(f"{path} holds NUL bytes, as UTF-16 does: save it as UTF-8")
    return text
