import pytest

from tests.harness.disks import private_mounts
from tests.state.disks.jobs import Host


@pytest.fixture
def mounts(tmp_path_factory):
    with private_mounts(tmp_path_factory.mktemp("disks")) as mounts:
        yield mounts


@pytest.fixture
def host(mounts, calve, calve_with_faults):
    mounts.admit(calve)
    mounts.admit(calve_with_faults)
    return Host(calve, calve_with_faults)
