"""CUDA 12 beside CUDA 13. tox's `nvrtc` and `nvrtc12` install the packages that these need."""

import re
from importlib import metadata
from pathlib import Path

import pytest

import hetero
import hetero_cuda
from hetero.backend import BackendUnavailableError
from hetero_cuda import CudaBackend, _backend, _nvrtc, _versions

NVRTC_PACKAGES = {12: "nvidia-cuda-nvrtc-cu12", 13: "nvidia-cuda-nvrtc"}

BUILD = """
    import hetero
    try:
        print(hetero.Program("__global__ void k() {}", language="cuda").kernel_names)
    except hetero.HeteroError as error:
        print(error)
"""


def installed(package, name):
    try:
        return next(str(each.locate()) for each in metadata.files(package) if each.name == name)
    except metadata.PackageNotFoundError:
        pytest.skip(f"needs {package}")


@pytest.fixture
def other_nvrtc(nvrtc):
    major = 12 if nvrtc[0] == 13 else 13
    return major, installed(NVRTC_PACKAGES[major], f"libnvrtc.so.{major}")


def test_with_both_installed_the_matching_nvrtc_is_used(nvrtc, other_nvrtc):
    assert nvrtc[0] == int(metadata.version("cuda-bindings").partition(".")[0])


def test_a_loaded_nvrtc_that_does_not_match_is_named(other_nvrtc, run_python):
    major, path = other_nvrtc
    said = run_python(f"\n    import ctypes; ctypes.CDLL({path!r}){BUILD}").stdout
    assert f"this process has NVRTC {major}." in said
    assert f"({path}), which does not match cuda-bindings" in said
    assert {12: "[cuda12]", 13: "[cuda]"}[major] in said


@pytest.mark.parametrize(
    ("nvrtc", "bindings", "cause"),
    [
        ((12, 1), (12, 9), r"NVRTC 12\.1 \(/here\), and hetero needs 12\.4"),
        ((12, 6), (12, 6), r"cuda-bindings 12\.6 is older than 12\.9.*\[cuda12\]"),
        ((14, 0), (13, 0), r"NVRTC 14\.0 .* does not match .*install NVRTC 13"),
    ],
)
def test_other_wrong_versions_are_named(nvrtc, bindings, cause):
    with pytest.raises(BackendUnavailableError, match=cause):
        _versions.check_nvrtc(nvrtc, bindings, lambda: "/here")


def test_which_drivers_are_accepted():
    for driver, nvrtc in [((12, 4), (12, 9)), ((13, 0), (12, 4)), ((13, 0), (13, 5))]:
        _versions.check_driver(driver, nvrtc)
    with pytest.raises(BackendUnavailableError, match=r"12\.9, .* NVRTC 13\.0.*\[cuda12\]"):
        _versions.check_driver((12, 9), (13, 0))
    assert "slices need" in _versions.missing_features((12, 4))[0].reason
    assert _versions.missing_features((12, 5)) == []


def test_an_old_driver_is_a_reason(nvrtc, monkeypatch):
    monkeypatch.setattr(_backend, "start", lambda: (12, 2))
    with pytest.raises(BackendUnavailableError, match=r"CUDA 12\.2, and hetero needs 12\.4.*550"):
        CudaBackend().platforms()


def test_which_gpus_are_accepted(nvrtc):
    assert _nvrtc.target_for(61) is None
    assert "older than sm_70" in _versions.too_old("P100", 61, nvrtc).reason
    assert _nvrtc.target_for(70) == ("sm_70" if nvrtc[0] == 12 else None)
    assert "[cuda12]" in _versions.too_old("V100", 70, (13, 0)).fix
    assert _nvrtc.target_for(990).startswith("compute_")


def test_the_oldest_driver_has_every_function_that_is_called_without_asking():
    header = Path(installed("nvidia-cuda-runtime-cu12", "cuda.h")).read_text(encoding="utf-8")
    if "#define CUDA_VERSION 12040" not in header:
        pytest.skip("needs nvidia-cuda-runtime-cu12 12.4")
    folder = Path(hetero_cuda.__file__).parent
    code = "".join(path.read_text() for path in [*folder.glob("*.py"), *folder.glob("*.pyx")])
    called = set(re.findall(r'(?:call|find|_poll)\(\s*"(cu[A-Z]\w+)"', code))
    called |= set(re.findall(r"\.(cu[A-Z]\w+)\(", code))
    assert len(called) > 50
    later = called - set(re.findall(r"CUDAAPI (cu\w+)\(", header))
    assert later == {"cuCtxRecordEvent", "cuGreenCtxStreamCreate", "cuStreamGetDevice"}


def test_headers_for_a_later_cuda_are_left_out_and_named(nvrtc, run_python, tmp_path):
    if nvrtc[0] > 12:
        pytest.skip("no later CUDA exists")
    (tmp_path / "cuda_runtime_api.h").write_text("#define CUDART_VERSION  13000\n")
    (tmp_path / "cuda_fp16.h").write_text("#error this one was read\n")
    script = f"""
    import cuda.pathfinder, hetero_cuda._toolkit
    hetero_cuda._toolkit.nvrtc_version()
    hetero_cuda._toolkit._cuda_12_folder = lambda *_: None
    cuda.pathfinder.find_nvidia_header_directory = {{"cudart": {str(tmp_path)!r}}}.get
    """ + BUILD.replace("__global__", r"#include <cuda_fp16.h>\n__global__")
    said = run_python(script).stdout
    assert f"the headers in {tmp_path} are too new for NVRTC 12" in said
    assert "this one was read" not in said


def test_types_in_scopes_have_plain_names(nvrtc):
    program = hetero.Program(
        """
        namespace n { struct Inner { int i; }; }
        namespace { struct Hidden { char c; }; }
        template <class T> struct Box { struct Lid { T t; } lid; };
        __global__ void k(n::Inner a, Hidden b, Box<n::Inner> c, Box<short>::Lid d) {}""",
        language="cuda",
    )
    spellings = [str(each.type) for each in program.kernel("k").parameters]
    assert spellings == ["Inner", "Hidden", "Box<Inner>", "Lid"]


@pytest.mark.gpu
class TestTheWaysOfOlderDrivers:
    """A newer driver has the older one's functions, so these run on any."""

    @pytest.fixture
    def old(self, gpu, monkeypatch):
        monkeypatch.setattr(_backend, "start", lambda: (12, 4))
        monkeypatch.setattr(_backend, "check_driver", lambda *_: None)
        backend = CudaBackend()
        return backend, backend.platforms()

    def test_slices_are_refused_by_name(self, old):
        _, (platform, *refusals) = old
        assert "partition" not in platform.devices[0].aspects
        assert "slices need a driver that supports CUDA 12.5" in refusals[-1].reason

    def test_a_streams_gpu_is_found(self, gpu, queue, old):
        backend, platforms = old
        part = gpu.create_sub_devices(equally=gpu.partition_granularity)[0]
        for each in (queue, hetero.Queue(part)):
            assert backend.device_of_queue(each.native_handle) is platforms[0].devices[0].handle

    def test_other_streams_work_is_waited_for(self, queue, old):
        backend, platforms = old
        text = "__global__ void k() { for (auto t = clock64(); clock64() - t < 400000000;) {} }"
        own = backend.create_queue(platforms[0].devices[0].handle)
        queue.launch(hetero.Program(text, language="cuda").kernel("k"), size=1)
        slow = queue.record()
        assert not slow.done
        backend.wait_for_device(own)
        assert slow.done
        backend.release(own)
