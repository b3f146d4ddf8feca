"""The main example with its default arguments, beside its own NumPy check."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from harness import Row, devices

SCRIPT = Path(__file__).parents[2] / "docs" / "examples" / "heat.py"
ROUNDS = 5


def seconds_printed(device):
    with tempfile.TemporaryDirectory() as folder:
        picture = os.path.join(folder, "heat.png")
        command = [sys.executable, SCRIPT, "--device", device.id, "--picture", picture]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return {name: float(time) for name, time in re.findall(r"(\w+): \d+ steps in (\S+) s", output)}


def run():
    for device in devices():
        runs = [seconds_printed(device) for _ in range(ROUNDS)]
        ours, theirs = (median(each[name] for each in runs) for name in ("hetero", "NumPy"))
        yield Row("heat.py, less its build", device.id, ours, "NumPy", theirs, at_most=0.5)
