import pytest

from hetero._algorithms.common import policy
from hetero._algorithms.common.policy import Policy

# Small scales let small arrays have every class of segment, and many tiles and chunks.
POLICIES = {
    "serial": Policy(1, scale=1 / 512),
    "parallel": Policy(256, scale=1 / 8),
    "sub-groups": Policy(256, has_sub_groups=True, scale=1 / 8),
}


@pytest.fixture(params=["own", *POLICIES])
def any_policy(request, device, monkeypatch):
    """The device's own policy, then each family of kernels whatever the device's type."""
    if request.param == "sub-groups" and not device.aspects >= policy._SUB_GROUP_ASPECTS:
        pytest.skip("the device lacks some functions of sub-groups")
    if request.param != "own":
        monkeypatch.setattr(policy, "choose_policy", lambda device: POLICIES[request.param])
