"""The option -g on the host backend."""

import shutil
import subprocess
import sys

import pytest

import hetero

SOURCE = """int twice(int x) {
    return 2 * x;
}
kernel void k(global int *out) {
    local int tile[4];
    int i = get_local_id(0);
    tile[i] = twice(i + 10);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (i == 0) out[i] = -1;
    else if (i < 4) out[i] = tile[3 - i];
}
"""


def test_it_changes_no_result(queue):
    out = queue.zeros(4, "i4")
    kernel = hetero.Program(SOURCE, options=["-g"]).kernel("k")
    for each in (queue, hetero.Queue(queue.device, context=queue.context, check=False)):
        each.fill(out, 0)
        each.launch(kernel, out, size=4, group=4)
        assert out.numpy().tolist() == [-1, 24, 22, 20]


@pytest.mark.parametrize("name", ["<source>", "my.cl"])
def test_gdb_stops_in_a_kernel_and_shows_its_lines(device, tmp_path, name):
    if device.backend != "host" or not shutil.which("gdb"):
        pytest.skip("needs the host backend and gdb")
    (tmp_path / "my.cl").write_text(SOURCE)
    made = f"Program({SOURCE!r}" if name == "<source>" else "Program.from_file('my.cl'"
    (tmp_path / "run.py").write_text(
        "import hetero\nqueue = hetero.Queue('host', check=False)\n"
        f"kernel = hetero.{made}, options=['-g']).kernel('k')\n"
        "queue.launch(kernel, queue.zeros(4, 'i4'), size=4, group=4)\nqueue.wait()\n"
    )
    steps = ["set breakpoint pending on", f"break '{name}':2", "run", "info args", "up"]
    steps += ["delete", f"break '{name}':10", "continue"]
    command = ["gdb", "-nx", "-batch", *(part for step in steps for part in ("-ex", step))]
    command += ["--args", sys.executable, "run.py"]
    shown = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    if "ptrace" in shown.stderr:
        pytest.skip("this system lets no process trace another")
    lines = SOURCE.splitlines()
    assert all(f"{at}\t{lines[at - 1]}" in shown.stdout for at in (2, 7, 10)), shown
    assert "_x = 10" in shown.stdout
