"""A broken plugin is skipped with its reason, and the others keep working."""

import pytest

HOOK = """
import variants
from hetero.backend import BackendUnavailableError, hookimpl

class Plugin(variants.Sound):
    name = "odd"
    {body}

@hookimpl
def hetero_backends():
    return [Plugin()]
"""

BROKEN = {
    "import": ("import a_missing_driver", ["a_missing_driver"]),
    "syntax": ("def (", ["SyntaxError"]),
    "exit": ("raise SystemExit('no licence')", ["no licence"]),
    "no_hook": ("", ["hetero_backends"]),
    "hook_raises": (HOOK.format(body="def __init__(self): 1 / 0"), ["ZeroDivisionError"]),
    "old_api": (HOOK.format(body="api_version = 0"), ["API version 0"]),
    "new_api": (HOOK.format(body="api_version = 99"), ["API version 99"]),
    "repeated_name": (HOOK.format(body="name = 'host'"), ["'host'", "taken"]),
    "name_of_a_type": (HOOK.format(body="name = 'gpu'"), ["'gpu'", "taken"]),
    "bad_name": (HOOK.format(body="name = 'a:b'"), ["'a:b'"]),
    "listing_raises": (
        HOOK.format(body="def platforms(self): raise OSError('bus error')"),
        ["listing devices", "bus error"],
    ),
    "listing_is_junk": (HOOK.format(body="def platforms(self): return [7]"), ["listing devices"]),
    "no_devices": (HOOK.format(body="def platforms(self): return []"), ["no devices"]),
    "no_driver": (
        HOOK.format(body="def platforms(self): raise BackendUnavailableError('no card', 'buy it')"),
        ["no card", "buy it"],
    ),
}


@pytest.mark.parametrize("case", BROKEN)
def test_a_broken_plugin_is_skipped_with_its_reason(site, case):
    code, words = BROKEN[case]
    site.install("odd", code)
    site.install_variant("sound", "Sound")
    result = site.hetero("devices", HETERO_BACKENDS="host,odd,sound")
    assert (result.returncode, result.stderr) == (0, "")
    for word in ["odd", *words, "host:cpu:0", "sound:cpu:0"]:
        assert word in result.stdout
    assert "odd:cpu" not in result.stdout


def test_the_others_still_compute_beside_a_broken_plugin(site):
    site.install("aaa", "import a_missing_driver")
    site.check("""
        import hetero

        queue = hetero.Queue("aaa,host")
        out = queue.zeros(1, "i4")
        program = hetero.Program("__kernel void k(__global int *out) { *out = 7; }")
        queue.launch(program.kernel("k"), out, size=1)
        assert out.numpy()[0] == 7
        try:
            hetero.select_device("aaa")
        except hetero.DeviceNotFoundError as error:
            assert "a_missing_driver" in str(error)
        else:
            raise AssertionError("a device was selected")
    """)


def test_plugins_load_on_first_use_and_only_those_listed(site):
    site.install_variant("wanted", "Sound")
    site.install_variant("unwanted", "Sound")
    code = """
        import sys
        import hetero

        assert "plugin_wanted" not in sys.modules
        assert [device.id for device in hetero.get_devices()] == ["wanted:cpu:0"]
        assert not {"plugin_unwanted", "hetero_opencl", "hetero_cuda"} & set(sys.modules)
        reasons = {entry.name: entry.reason for entry in hetero.get_unavailable_backends()}
        assert "HETERO_BACKENDS" in reasons["unwanted"]
        assert "not installed" in reasons["typo"]
    """
    site.check(code, HETERO_BACKENDS="Wanted, typo")


def test_a_backend_registers_in_process_and_takes_its_rank(site):
    code = """
        import pytest
        import hetero.backend
        import variants

        [host] = hetero.get_devices()
        backend = variants.Sound()
        backend.rank = 5
        hetero.backend.register(backend)
        assert hetero.get_devices() == [hetero.select_device("variant"), host]
        assert hetero.Queue().full(3, 7, "i4").device.id == "variant:cpu:0"

        outdated = variants.Sound()
        outdated.name, outdated.api_version = "outdated", 0
        for refused, reason in [(variants.Sound(), "taken"), (outdated, "version"), (7, "Backend")]:
            with pytest.raises(hetero.InvalidValueError, match=reason):
                hetero.backend.register(refused)
        assert len(hetero.get_devices()) == 2
    """
    site.check(code, HETERO_BACKENDS="host")


def test_a_backends_own_exception_reaches_the_user_as_a_backend_error(site):
    code = """
        import pytest
        import hetero.backend
        import variants

        def fail(*arguments):
            raise KeyError("vendor code 17")

        program = hetero.Program("__kernel void k(__global int *out) { *out = 7; }")
        # Compiling comes first, while the cache is empty.
        operations = "compile load kernel launcher allocate create_queue copy fill record".split()
        for operation in operations:
            backend = variants.Sound()
            backend.name = operation
            setattr(backend, operation, fail)
            hetero.backend.register(backend)
            with pytest.raises(hetero.BackendError, match="vendor code 17"):
                queue = hetero.Queue(operation)
                out = queue.zeros(1, "i4")
                program.build(queue.device)
                queue.launch(program.kernel("k"), out, size=1)
                queue.copy(queue.empty(1, "i4"), out)
                queue.record()
    """
    site.check(code, HETERO_BACKENDS="host", HETERO_CACHE_DIR=str(site.folder / "cache"))
