from fnmatch import fnmatch

import pytest

# Where a driver's own OpenCL C departs from the specification: by the start of the platform's
# name, patterns of "test: item". The translation has no such list.
DRIVER_FAULTS = {
    "Portable Computing Language": [
        "convert: convert_*_sat* of nan",
        "case: BITS(sinpi(F(3.0f))*",
        "case: BITS(tanpi(F(1.0f))*",
        "work_item_functions: dimension 3",
        # A tiny lane beside a huge one.
        *(f"error_bounds: {name}(x) on float2" for name in ("sin", "cos", "tan")),
        "formats: many values",
        "case: *after dividing by it*",
        "a_generic_pointer_tells_its_space: spaces",
    ],
    "Intel": [
        "convert: convert_uint_sat* of nan",
        "integer_functions: mad_sat on *",
        "case: *after dividing by it*",
        "case: CHECK(pown(F(-1.0f), INT_MAX)*",
        "case: SAME(normalize(*",
        "exact_operations: fract(x, &other) on half*",
        "a_generic_pointer_tells_its_space: spaces",
        "formats: result",
    ],
    "NVIDIA": [
        "convert: convert_*_sat* of nan",
        "integer_functions: mad_sat on long",
        *(f"formats: {line}" for line in ("vectors", "many values", "result")),
        "case: *from lgamma_r*",
        "case: SAME(normalize((float2)(-INFINITY*",
        "case: BITS(tanpi(F(1.0f))*",
        "case: BITS(sign(F(-0.0f))*",
        "warnings_as_errors: built",
        "a_sampler_can_be_written_in_the_call: border",
    ],
}


@pytest.fixture
def excuse(request, device):
    """Fails on any wrong item, unless the device's driver is known to get all of them wrong."""
    platform = device.platform.name
    known = [
        pattern
        for start, patterns in DRIVER_FAULTS.items()
        if device.backend == "opencl" and platform.startswith(start)
        for pattern in patterns
    ]

    def judge(wrong):
        test = request.node.originalname.removeprefix("test_")
        unknown = [
            f"{item}: {detail}"
            for item, detail in wrong.items()
            if not any(fnmatch(f"{test}: {item}", pattern) for pattern in known)
        ]
        assert not unknown, "\n".join(unknown)
        if wrong:
            pytest.xfail(f"{platform} departs from the specification: {next(iter(wrong))}")

    return judge
