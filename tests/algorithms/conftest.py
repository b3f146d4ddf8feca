import pytest

from hetero._algorithms.reduce import plan, policy


def shrunk(original):
    """Tiny thresholds let small arrays have every class of segment, and many tiles."""
    chunking = original.chunking._replace(shortest=96, longest=192)
    tiling = original.tiling._replace(small=3, medium=40, tile=128)
    return original._replace(chunking=chunking, tiling=tiling)


POLICIES = {
    "own": policy.choose_policy,
    "serial": lambda device, combiner: shrunk(policy.SERIAL_POLICY),
    "parallel": lambda device, combiner: shrunk(policy.parallel_policy(16, combiner.itemsize)),
}
_plans = {}


@pytest.fixture(params=POLICIES)
def any_policy(request, monkeypatch):
    """The device's own policy, then each family of kernels whatever the device's type."""
    find = _plans.setdefault(request.param, plan.cache(plan._plan.__wrapped__))
    monkeypatch.setattr(plan, "choose_policy", POLICIES[request.param])
    monkeypatch.setattr(plan, "_plan", find)
