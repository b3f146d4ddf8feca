"""A short kernel beside a PyTorch batch job.

The method is that of docs/examples/isolation.py. It needs the GPU to itself.
"""

import runpy
from pathlib import Path
from types import SimpleNamespace

from harness import Row, devices, optional

import hetero

EXAMPLE = Path(__file__).parents[2] / "docs/examples/isolation.py"


def high_priority_request(example, torch, cupy):
    """The same kernel, launched by CuPy, since hetero's queues have no priority."""
    highest = torch.cuda.Stream(priority=-100)  # which PyTorch clamps to its highest
    stream = cupy.cuda.Stream.from_external(highest)
    kernel = cupy.RawKernel(example.SCORE, "score")
    arrays = tuple(cupy.zeros((2, example.ITEMS), "f4"))

    def request():
        kernel((example.ITEMS // example.GROUP,), (example.GROUP,), arrays, stream=stream)
        stream.synchronize()

    request()
    return request


def isolation(gpu, example, torch, cupy):
    serving, batch = example.sliced_queues(gpu)
    peers = {"plain streams": example.request_on(hetero.Queue(gpu))}
    if cupy:
        peers["high-priority stream"] = high_priority_request(example, torch, cupy)
    request, in_slice = example.request_on(serving), torch.cuda.ExternalStream(batch.native_handle)
    idle = example.measure(request, lambda: None, in_slice)
    for job, step in {
        "bf16 8192 layers": example.batch_step(8192, torch.bfloat16),
        "fp32 4096 layers": example.batch_step(4096, torch.float32),
        # On plain streams a request waits for the running kernel, so longer ones gain more.
        "bf16 16384 layers": example.batch_step(16384, torch.bfloat16),
    }.items():
        ours = example.measure(request, step, in_slice)
        beside = f"Request beside {job}"
        yield Row(f"{beside}, 99th percentile", gpu.id, ours.p99, "no batch job", idle.p99)
        for peer, their_request in peers.items():
            theirs = example.measure(their_request, step, torch.cuda.Stream())
            goal = 1 / 20 if peer == "plain streams" else None
            yield Row(f"{beside}, median", gpu.id, ours.median, peer, theirs.median)
            yield Row(f"{beside}, 99th percentile", gpu.id, ours.p99, peer, theirs.p99, goal)
            step_times = (ours.seconds_per_step, peer, theirs.seconds_per_step)
            yield Row(f"Batch step, {job}", gpu.id, *step_times)


def run():
    for gpu in devices("cuda")[:1]:
        if torch := optional("torch"):
            example = SimpleNamespace(**runpy.run_path(str(EXAMPLE)))
            yield from isolation(gpu, example, torch, optional("cupy"))
