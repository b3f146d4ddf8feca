"""PyTorch in a new process, where the order of start-up and the allocator can be chosen."""

import pytest

pytestmark = pytest.mark.gpu

SCRIPT = """
    import torch
    import hetero
    from hetero._driver.hardware import all_hardware

    assert hetero.get_pointer_type(id(torch)) == "unknown"
    assert not all_hardware, "a driver was started, although CUDA was not running"
    tensor = torch.zeros(64 << 20, dtype=torch.int32, device="cuda")
    assert hetero.get_pointer_device(tensor.data_ptr()).id == "cuda:gpu:0"
    assert {each.backend.name for each in all_hardware} == {"cuda"}

    from hetero.conformance._tests.support import late_add

    first, second = hetero.Queue("cuda"), hetero.Queue("cuda")
    whole, end = hetero.from_dlpack(tensor), hetero.from_dlpack(tensor[-4:])
    late_add(first, whole[-4:], whole[-4:], 1, seconds=0.1)
    late_add(second, end, end, 1, seconds=0)
    assert end.numpy().tolist() == [2] * 4
    exported = torch.from_dlpack(first.zeros(4, "f4"))
    late_add(first, tensor, tensor, 1, count=1, seconds=0.2)  # still running at exit
"""


@pytest.mark.parametrize("allocator", ["", "expandable_segments:True", "backend:cudaMallocAsync"])
def test_from_start_to_exit(library, run_python, allocator):
    library("torch")
    result = run_python(SCRIPT, PYTORCH_CUDA_ALLOC_CONF=allocator)
    assert result.returncode == 0, result.stderr
    assert "Traceback" not in result.stderr
