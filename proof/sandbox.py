"""`moorage sandbox` as a process, and a bare client that serves for it and for the real control plane alike."""

import contextlib
import http.client
import json
import ssl
import subprocess
import sys
from base64 import b64decode
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from proof.controlplane import ApiError, Object, wait_for

MOORAGE = str(Path(sys.executable).with_name("moorage"))


@contextlib.contextmanager
def sandbox(kubeconfig: Path, *arguments: str) -> Iterator[subprocess.Popen[bytes]]:
    """Serving from entry to exit. An error inside gets its last output as a note."""
    log, command = kubeconfig.with_name("moorage.log"), [MOORAGE, "sandbox", f"--kubeconfig={kubeconfig}", *arguments]
    with log.open("wb") as output:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=output)
    try:
        wait_for(lambda: process.poll() is not None or kubeconfig.stat().st_size, "kubeconfig", 120, every=0.005)
        if process.poll() is not None:
            raise RuntimeError(f"the sandbox ended with status {process.returncode}")
        yield process
    except Exception as error:
        if tail := log.read_text(errors="replace").splitlines()[-30:]:
            error.add_note("\n".join(["the sandbox's last output:", *tail]))
        raise
    finally:
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(30)
        process.kill()
        process.wait()


class Connection:
    """To the first cluster of a kubeconfig that is written as JSON and holds a token."""

    def __init__(self, kubeconfig: Path) -> None:
        config = json.loads(kubeconfig.read_bytes())
        cluster, token = config["clusters"][0]["cluster"], config["users"][0]["user"]["token"]
        data = b64decode(cluster.get("certificate-authority-data", "")).decode()
        trust = ssl.create_default_context(cafile=cluster.get("certificate-authority"), cadata=data or None)
        self.http = http.client.HTTPSConnection(cluster["server"].removeprefix("https://"), timeout=300, context=trust)
        self.headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def send(self, method: str, path: str, body: Any = None, **headers: str) -> http.client.HTTPResponse:
        """Read the reply before the next request. An underscore in a header's name stands for a dash."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        self.http.request(method, path, data, self.headers | {k.replace("_", "-"): v for k, v in headers.items()})
        return self.http.getresponse()

    def call(self, method: str, path: str, body: Any = None, **headers: str) -> Object:
        reply = self.send(method, path, body, **headers)
        if reply.status >= 400:
            raise ApiError(reply.status, reply.read().decode())
        return json.load(reply)

    def close(self) -> None:
        self.http.close()
