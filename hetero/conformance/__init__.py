"""The tests that every backend passes. Needs pytest (the extra `conformance`).

From a shell, `hetero conformance SELECTOR`. In a plugin's own tests, one file:

    import hetero.conformance

    TestConformance = hetero.conformance.suite("mybackend")
"""

from hetero._base.errors import FeatureNotSupportedError

try:
    from hetero.conformance._run import run
    from hetero.conformance._suite import suite
except ModuleNotFoundError as error:
    if error.name != "pytest":
        raise
    raise FeatureNotSupportedError(
        "the conformance suite needs pytest: pip install pytest"
    ) from None

__all__ = ["run", "suite"]
