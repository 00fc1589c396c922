"""The database that a test's willdo uses."""

import pytest


@pytest.fixture
def database_url():
    """The variables that choose it."""
    return {}
