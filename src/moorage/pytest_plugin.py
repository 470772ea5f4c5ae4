"""The `moorage_sandbox` fixture: a fresh cluster for each test. Nothing heavy is imported until a test asks for one."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import pytest

if TYPE_CHECKING:
    from moorage import Cluster
    from moorage.sandbox.server import Server

# These try changes out and undo them, which would give objects new versions behind the watches' backs.
_QUESTIONS = ("plan", "played", "why")


class RunningSandbox:
    """One cluster with two doors: `kubeconfig` for any client, and `cluster` for Python."""

    def __init__(self, server: "Server", kubeconfig: Path) -> None:
        self.kubeconfig, self.url = kubeconfig, server.url
        self.cluster = cast("Cluster", _TakingTurns(server))


class _TakingTurns:
    """A Cluster whose methods wait until the server's thread has let go of the engine."""

    def __init__(self, server: "Server") -> None:
        from moorage import Cluster

        self._server, self._cluster = server, Cluster.around(server.sandbox.engine)

    def __getattr__(self, name: str) -> Any:
        with self._server.paused():
            found = getattr(self._cluster.fork() if name in _QUESTIONS else self._cluster, name)
        if not callable(found):
            return found

        @wraps(found)
        def in_turn(*arguments: Any, **keywords: Any) -> Any:
            with self._server.paused():
                result = found(*arguments, **keywords)
            return self if result is self._cluster else result

        return in_turn


def pytest_configure(config: pytest.Config) -> None:
    options = "nodes, kubernetes_version, feature_gates, speed, scheduler, ready_after, stop_after, jobs_take"
    config.addinivalue_line("markers", f"moorage(*sources, {options}): what the moorage_sandbox fixture starts with")


@pytest.fixture
def moorage_sandbox(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch
) -> Iterator[RunningSandbox]:
    """A simulated Kubernetes cluster. KUBECONFIG names it while the test runs."""
    marks = list(request.node.iter_markers("moorage"))[::-1]  # the closest comes last, and its options win
    sources = [source for mark in marks for source in mark.args]
    options = {name: value for mark in marks for name, value in mark.kwargs.items()}
    folder = tmp_path_factory.mktemp("moorage")
    with ExitStack() as stack:
        server, kubeconfig = stack.enter_context(_server(sources, **options)), folder / "kubeconfig"
        stack.callback(server.access.remove_kubeconfig, kubeconfig)
        server.access.write_kubeconfig(kubeconfig, server.url)
        monkeypatch.setenv("KUBECONFIG", str(kubeconfig))
        monkeypatch.setenv("KUBECACHEDIR", str(folder / "cache"))
        yield RunningSandbox(server, kubeconfig)


def _server(sources: list[Any], nodes: Any = (), speed: float = 1, **options: Any) -> "Server":
    from moorage.answers.sources import read_sources
    from moorage.sandbox.core import Sandbox
    from moorage.sandbox.founding import found
    from moorage.sandbox.server import Server

    return Server(Sandbox(found(read_sources(sources, nodes=nodes), **options), speed))
