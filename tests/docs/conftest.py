import runpy
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"


@pytest.fixture
def example(tmp_path, monkeypatch, capsys):
    """Runs one in an empty folder. Returns its exit status or last message, and all it printed."""
    monkeypatch.chdir(tmp_path)

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        try:
            runpy.run_path(str(EXAMPLES / name), run_name="__main__")
            status = 0
        except SystemExit as leaving:
            status = leaving.code
        return status, "".join(capsys.readouterr())

    return run
