"""Turns what a user gives `Program` into a `Source`."""

import os
import re
import shlex
from collections.abc import Iterable, Mapping
from typing import Any

from hetero._base.checks import brief
from hetero._base.errors import InvalidValueError
from hetero._contract.source import Source, check_source_size
from hetero._programs.defines import as_c, declarations_for

_MACRO = re.compile(r"[A-Za-z_]\w*(\([\w, .]*\))?", re.ASCII)
_SHORT_FORMS = {"--define-macro": "-D", "--include-path": "-I", "--undefine-macro": "-U"}


def make_source(
    text: Any, name: str, language: Any, defines: Any, include_dirs: Any, options: Any
) -> Source:
    if not isinstance(text, str):
        hint = ": for a file, use Program.from_file" if isinstance(text, os.PathLike) else ""
        raise InvalidValueError(f"a program's source is a string, not {brief(text)}{hint}")
    check_source_size(len(text), name)
    check_source_size(len(_encoded(text, "the source")), name)
    if not isinstance(language, str):
        raise InvalidValueError(f"language is a string such as 'opencl', not {brief(language)}")
    if not isinstance(defines, Mapping | None):
        raise InvalidValueError(f"defines is a dict of names to values, not {brief(defines)}")
    macros = dict(_define(name, value, language) for name, value in (defines or {}).items())
    folders = [_folder(folder) for folder in _as_list(include_dirs, "include_dirs")]
    others = []
    for flag, value in _read_options(options):
        if flag == "-D":
            macro, equals, body = value.partition("=")
            macros.update([_define(macro, body if equals else None, language)])
        elif flag == "-U":
            macros.pop(value, None)
        elif flag == "-I":
            folders.append(_folder(value))
        else:
            others.append(flag)
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    text += "" if text.endswith("\n") else "\n"
    text = declarations_for(macros.values()) + text
    unique_folders = tuple(dict.fromkeys(folders))
    return Source(text, name, language, tuple(macros.items()), unique_folders, tuple(others))


def _encoded(text: str, what: str) -> bytes:
    if "\0" in text:
        raise InvalidValueError(f"{what} holds a NUL character")
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        raise InvalidValueError(f"{what} is not valid text: {error.reason}") from None


def _as_list(value: Any, what: str) -> list[Any]:
    if isinstance(value, str | os.PathLike):
        return [value]
    if not isinstance(value, Iterable):
        raise InvalidValueError(f"{what} is a list, not {brief(value)}")
    return list(value)


def _folder(value: Any) -> str:
    if not isinstance(value, str | os.PathLike):
        raise InvalidValueError(f"an include folder is a path, not {brief(value)}")
    _encoded(str(value), "an include folder")
    return os.path.abspath(value)


def _define(name: Any, value: Any, language: str) -> tuple[str, str]:
    if not isinstance(name, str) or not _MACRO.fullmatch(name):
        raise InvalidValueError(f"{brief(name)} is not a name that can be defined")
    if value is None:
        return name, "1"
    if text := as_c(value, language):
        return name, text
    if not isinstance(value, str):
        raise InvalidValueError(
            f"define {name} takes text, a finite real number or a numeric dtype, not {brief(value)}"
        )
    check_source_size(len(_encoded(value, f"define {name}")), f"define {name}")
    if "\n" in value or "\r" in value or value.rstrip().endswith("\\"):
        raise InvalidValueError(f"define {name} must stay on one line: {brief(value)}")
    return name, value


def _read_options(options: Any) -> list[tuple[str, str]]:
    """(flag, value) for -D, -U and -I in all their spellings; (option, "") for the rest."""
    entries = _as_list(options, "options")
    words: list[str] = []
    for entry in entries:
        if not isinstance(entry, str):
            raise InvalidValueError(f"an option is a string, not {brief(entry)}")
        _encoded(entry, "an option")
        # In a list, a path or a macro's value may hold spaces; a run of options is still split.
        is_value = bool(words) and words[-1] in (*_SHORT_FORMS, *_SHORT_FORMS.values())
        is_whole = entry.startswith(("-D", "-I", *_SHORT_FORMS)) and not re.search(r"\s-\D", entry)
        try:
            keep = not isinstance(options, str) and (is_value or is_whole)
            words += [entry] if keep else shlex.split(entry)
        except ValueError as error:
            raise InvalidValueError(f"cannot read the options {brief(entry)}: {error}") from None
    read, remaining = [], iter(words)
    for word in remaining:
        long_form, _, value = word.partition("=")
        word = _SHORT_FORMS[long_form] + value if long_form in _SHORT_FORMS else word
        if word[:2] not in ("-D", "-I", "-U"):
            read.append((word, ""))
        elif value := word[2:].lstrip() or next(remaining, ""):
            read.append((word[:2], value))
        else:
            raise InvalidValueError(f"the option {word} needs a value")
    return read
