import logging

import pytest
from sandbox_api import Api


@pytest.fixture
def api():
    return Api()


@pytest.fixture(autouse=True)
def no_swallowed_errors(caplog):
    """A sandbox logs a crash and carries on. No test may pass on one."""
    yield
    for record in caplog.get_records("call"):
        if record.levelno >= logging.ERROR and record.name.startswith("moorage"):
            raise record.exc_info[1]
