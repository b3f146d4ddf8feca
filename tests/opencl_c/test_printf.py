"""printf writes to the process's own standard output, so it runs in another process."""

import pytest

from .support import is_translated

SCRIPT = r'''
import hetero

program = hetero.Program(r"""
    kernel void show(int n, global int *status) {
        float4 v = (float4)(1, 2.5f, -3, 4) * n;
        *status = printf("%d|%5u|%-4x|%ld|%lu|%c|%s|100%%\n", -n, 7u, 255, -(1L << 40), ULONG_MAX,
                         'a', "text");
        printf("%hhd|%hu|%+.2f|%e|%g\n", (char)-n, (ushort)65535, v.y, 1500.0f, 0.25f);
        printf("%.1v4hlf|%#v2hhx|%v3hd|%v2ld\n", v, (uchar2)(250, n), (short3)(-1, 0, n),
               (long2)(1L << 33, -1));
        printf("%v16hld;%v16hld;%d\n", (int16)(n), (int16)(2), 3);
    }""")
queue = hetero.Queue()
status = queue.full(1, 9, "i4")
queue.launch(program.kernel("show"), 1, status, size=1)
print(status.numpy()[0])
'''


def test_formats(device, run_python, excuse):
    finished = run_python(SCRIPT, HETERO_DEVICE=device.id)
    assert finished.returncode == 0, finished.stderr
    expected = {
        "scalars": "-1|    7|ff  |-1099511627776|18446744073709551615|a|text|100%",
        "sizes": "-1|65535|+2.50|1.500000e+03|0.25",
        "vectors": "1.0,2.5,-3.0,4.0|0xfa,0x1|-1,0,1|8589934592,-1",
        "many values": f"{','.join('1' * 16)};{','.join('2' * 16)};3",
        "result": "0",
    }
    # Python's line may come first: it and C each have a buffer.
    printed = sorted(finished.stdout.splitlines(), key=str.isdigit)
    lines = dict(zip(expected, printed, strict=True))
    excuse({name: line for name, line in lines.items() if line != expected[name]})


IN_TURN = r"""
import ctypes, os
import hetero

program = hetero.Program(r'kernel void show(int n) { printf("kernel %d\n", n); }')
queue = hetero.Queue()
for n in range(200):
    queue.launch(program.kernel("show"), n, size=1)
    queue.record().wait() if n % 2 else queue.wait()
    ctypes.CDLL(None).fflush(None)
    os.write(1, b"waited %d\n" % n)
"""


def test_the_output_is_there_after_a_wait(device, run_python):
    if not is_translated(device):
        pytest.skip("a driver prints when it chooses")
    expected = [f"{word} {n}" for n in range(200) for word in ("kernel", "waited")]
    assert run_python(IN_TURN, HETERO_DEVICE=device.id).stdout.splitlines() == expected
