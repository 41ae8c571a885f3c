import pytest

from tests.runtime.stateful import Job


@pytest.fixture
def job(calve, iceberg):
    return Job(calve, iceberg)


@pytest.fixture
def faulty_job(calve_with_faults, iceberg):
    return Job(calve_with_faults, iceberg)
