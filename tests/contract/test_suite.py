"""The conformance suite tells sound backends from broken ones."""

import os
import re

import pytest

needs_two_cpus = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")


def conformance(site, class_name, *pytest_args):
    site.install_variant("variant", class_name)
    return site.hetero("conformance", "variant", "-q", *pytest_args, HETERO_BACKENDS="variant")


def totals(result):
    closing_line = result.stdout.splitlines()[-1]
    assert re.match(r"variant:cpu:0: driver \S.*, version \S", closing_line), result.stdout
    return {word: int(count) for count, word in re.findall(r"[:,] (\d+) (\w+)", closing_line)}


@pytest.mark.parametrize(
    ("defect", "caught_by"),
    [
        ("ShiftedArgument", "test_a_generated_kernel_receives_its_arguments"),
        ("ShortCopy", "test_a_copy_moves_exactly_its_bytes_in_each_direction"),
        ("ShortFill", "test_a_fill_writes_exactly_its_view"),
        ("SharedLocals", "test_each_of_many_groups_has_its_own_local_variables"),
        ("EarlyEvent", "test_the_work_is_over_once_a_wait_returns"),
        ("IgnoredWait", "test_a_read_waits_for_a_write"),
        ("SilentlySynchronous", "test_an_event_does_not_cover_later_work"),
        ("FalselySynchronous", "test_a_synchronous_device_has_no_unfinished_work"),
        ("IgnoredOffset", "test_exactly_size_work_items_run"),
        pytest.param(
            "OverlappingSlices",
            "test_a_saturated_slice_does_not_hold_up_its_sibling",
            marks=needs_two_cpus,
        ),
    ],
)
def test_a_planted_defect_fails_the_suite(site, defect, caught_by):
    result = conformance(site, defect, "-x", "-k", caught_by)
    assert result.returncode == 1, result.stdout
    assert totals(result)["failed"] == 1
    assert re.search(rf"FAILED .*{caught_by}", result.stdout)
    assert "AssertionError" in result.stdout


def test_loops_that_are_cut_short_are_one_failure(site):
    result = conformance(site, "ShortLoops", "-k", "long_loop or TestOrdering or TestEvents")
    assert totals(result)["failed"] == 1, result.stdout
    assert re.search("FAILED .*test_a_long_loop_runs_to_its_end", result.stdout)


def test_a_backend_that_says_it_is_synchronous_passes(site):
    result = conformance(site, "Synchronous", "-rs", "-k", "Ordering or Events or Profiles")
    assert result.returncode == 0, result.stdout
    assert totals(result)["passed"] > 30
    assert "runs each command as it is enqueued" in result.stdout


def test_a_known_crash_is_not_run(site):
    result = conformance(site, "DeclaredCrash", "-k", "commands_return_nothing")
    assert totals(result) == {"passed": 0, "skipped": 0, "known": 2, "failed": 0}


def test_a_backend_with_only_the_required_operations_passes(site):
    result = conformance(site, "Minimal")
    assert result.returncode == 0, result.stdout
    counts = totals(result)
    assert counts["passed"] > 450
    assert counts["skipped"] > 0


def test_a_backend_of_the_first_release_passes_and_keeps_its_timing(site):
    result = conformance(site, "Version1", "-rs")
    assert result.returncode == 0, result.stdout
    assert totals(result)["passed"] > 300
    assert "timing" not in result.stdout
    site.check("import hetero; assert 'real_addresses' in hetero.select_device('variant').aspects")


def test_missing_optional_operations_are_refused_by_name(site):
    site.install_variant("variant", "Minimal")
    code = """
        import pytest
        import hetero

        queue = hetero.Queue("variant")
        earlier, later = queue.record(), queue.record()
        later.wait()
        with pytest.raises(hetero.FeatureNotSupportedError, match="variant.*time"):
            later.elapsed_since(earlier)
        with pytest.raises(hetero.FeatureNotSupportedError, match="variant.*native handle"):
            queue.native_handle
        with pytest.raises(hetero.InvalidValueError, match="cannot be partitioned"):
            queue.device.create_sub_devices(counts=[queue.device.compute_units + 1])
    """
    site.check(code, HETERO_BACKENDS="variant")


def test_a_known_failure_is_reported_with_its_reason(site):
    result = conformance(site, "DeclaredShortCopy", "-k", "copy_moves and 255 or test_commas")
    assert result.returncode == 0, result.stdout
    assert totals(result) == {"passed": 1, "skipped": 0, "known": 2, "failed": 0}
    assert "whole words only" in result.stdout


def test_a_known_failure_of_one_case_excuses_no_other(site):
    result = conformance(site, "DeclaredShortCopy", "-k", "copy_moves and (255 or 4097)")
    assert result.returncode == 1
    assert totals(result) == {"passed": 0, "skipped": 0, "known": 2, "failed": 2}


def test_an_unexpected_pass_fails(site):
    result = conformance(site, "DeclaredButSound", "-k", "test_commas")
    assert result.returncode == 1
    assert totals(result) == {"passed": 0, "skipped": 0, "known": 0, "failed": 1}
    assert "XPASS" in result.stdout


@pytest.mark.parametrize("selector", ["nothing", "host:7", "host:::::"])
def test_no_matching_device_fails_the_command(site, selector):
    result = site.hetero("conformance", selector, HETERO_BACKENDS="host")
    assert result.returncode != 0
    assert selector in result.stderr


def test_one_small_file_includes_the_suite_in_a_strict_project(site):
    site.install_variant("variant", "Sound")
    (site.folder / "conftest.py").write_text(
        "import pytest\n@pytest.fixture\ndef queue(): raise RuntimeError('not for the suite')\n"
    )
    options = ["--strict-markers", "-Werror", "-k", "TestPointers or past_32_bits"]
    for selector, status in [("variant", 0), ("nothing", 2)]:
        (site.folder / f"test_{selector}.py").write_text(
            f"import hetero.conformance\nTestMine = hetero.conformance.suite({selector!r})\n"
        )
        result = site.python("-m", "pytest", f"test_{selector}.py", *options)
        assert result.returncode == status, result.stdout
    assert "no device matches 'nothing'" in result.stdout
