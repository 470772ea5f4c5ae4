import pytest
from live_cluster import LiveCluster

from proof.controlplane import ControlPlane


@pytest.fixture
def cluster():
    with ControlPlane() as plane:
        live = LiveCluster(plane)
        try:
            yield live
        finally:
            live.close()
        for process in live.processes:
            assert "Traceback" not in process.text
