"""Tests marked `real` need the Kubernetes binaries. They never download them, and CI may not skip them."""

import os

import pytest

from proof import controlplane


@pytest.hookimpl(tryfirst=True)  # Before any fixture tries to start a control plane.
def pytest_runtest_setup(item):
    if item.get_closest_marker("real") and not controlplane.installed():
        if os.environ.get("CI"):
            pytest.fail(controlplane.NOT_INSTALLED, pytrace=False)
        pytest.skip(controlplane.NOT_INSTALLED)
