import pytest

from tests.schedules.scheduler import Scheduler


@pytest.fixture
def scheduler(willdo):
    return Scheduler(willdo)
