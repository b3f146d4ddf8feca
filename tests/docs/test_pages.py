"""Runs the manual's Python blocks, and checks its links. docs/testing.md explains `# needs:`."""

import importlib.util
import inspect
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

import hetero
from hetero import backend

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

# The blocks share one namespace. Blank lines in front make tracebacks give the page's own lines.
RUNNER = """
import json, sys
for _line, _code in json.load(sys.stdin):
    exec(compile("\\n" * _line + _code, sys.argv[1], "exec"))
"""


class Block(NamedTuple):
    line: int
    code: str
    needs: frozenset[str]


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def blocks(page):
    for token in tokens(page):
        if token.type == "fence" and token.info.strip() == "python":
            mark = re.match(r"# needs: (.*)", token.content)
            needs = frozenset(re.split(r",\s*", mark[1].strip()) if mark else ())
            yield Block(token.map[0] + 1, token.content, needs)


def is_met(need):
    if need in ("cuda", "opencl", "host"):
        if need == "cuda" and os.environ.get("HETERO_REQUIRE_GPU") == "1":
            hetero.select_device(need)  # raises, with the reason
        return bool(hetero.get_devices(need))
    if need == "partition":
        device = hetero.select_device()
        return device.compute_units >= 2 * device.partition_granularity
    try:
        return importlib.util.find_spec(need) is not None
    except ModuleNotFoundError:  # the parent of a dotted name
        return False


def runs():
    for page in PAGES:
        for needs in sorted({block.needs for block in blocks(page)}, key=sorted):
            marks = [pytest.mark.gpu] if "cuda" in needs else []
            yield pytest.param(page, needs, id="+".join([page.name, *sorted(needs)]), marks=marks)


@pytest.mark.parametrize(("page", "needs"), list(runs()))
def test_code_runs(page, needs, tmp_path):
    if unmet := [need for need in sorted(needs) if not is_met(need)]:
        pytest.skip(f"needs {', '.join(unmet)}")
    chosen = [(block.line, block.code) for block in blocks(page) if block.needs <= needs]
    result = subprocess.run(
        [sys.executable, "-c", RUNNER, page],
        input=json.dumps(chosen),
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert result.returncode == 0, result.stdout + result.stderr


def links(page):
    inline = [child for token in tokens(page) for child in token.children or ()]
    targets = [child.attrGet("href") or child.attrGet("src") for child in inline]
    return [urlsplit(unquote(target)) for target in targets if target]


def anchors(page):
    """As GitHub makes them from headings."""
    parsed = tokens(page)
    titles = [parsed[i + 1].content for i, each in enumerate(parsed) if each.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    broken = []
    for link in links(page):
        target = page.parent / link.path if link.path else page
        if link.scheme:
            continue
        if not target.exists() or (link.fragment and link.fragment not in anchors(target)):
            broken.append(link.geturl())
    assert not broken


def test_readme_links_to_every_page():
    linked = {ROOT / link.path for link in links(PAGES[0])}
    assert not set(PAGES[1:]) - linked


def public_names():
    for name in hetero.__all__:
        yield name
        value = getattr(hetero, name)
        if inspect.isclass(value) and not issubclass(value, BaseException | tuple | str):
            yield from (member for member in dir(value) if not member.startswith("_"))


def test_reference_covers_every_public_name():
    inline = [child for token in tokens(ROOT / "docs/api.md") for child in token.children or ()]
    spans = " ".join(child.content for child in inline if child.type == "code_inline")
    assert not set(public_names()) - set(re.findall(r"\w+", spans))


def test_backend_guide_covers_the_contract():
    guide = tokens(ROOT / "docs/writing-a-backend.md")
    inline = [child for token in guide for child in token.children or ()]
    spans = " ".join(child.content for child in inline if child.type == "code_inline")
    members = [name for name in dir(backend.Backend) if not name.startswith("_")]
    aspects = {aspect for device in hetero.get_devices() for aspect in device.aspects}
    expected = {*backend.__all__, *members, *backend.Capability.__members__, *aspects}
    assert expected - set(re.findall(r"\w+", spans)) == {"NONE"}
