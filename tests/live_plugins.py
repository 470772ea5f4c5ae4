"""Plugins that a scheduler process loads by entry point."""

import time
from pathlib import Path

from moorage.plugins import Plugin


class Moody(Plugin):
    """It treats each pod as its name says."""

    permit_seconds = 2

    def __init__(self, folder):
        self.folder, self.reserved = Path(folder), set()

    def filter(self, pod, nodes):
        if pod.name == "raises":
            raise KeyError("rack")
        if pod.name == "hangs" and not (self.folder / "hung").exists():
            (self.folder / "hung").touch()
            time.sleep(600)

    def reserve(self, pod, node):
        self.reserved.add(pod.name)

    def unreserve(self, pod, node):
        (self.folder / f"{pod.name}.unreserved").touch()

    def permit(self, pod, node):
        return pod.name != "waits" or "friend" in self.reserved

    def pre_bind(self, pod, node):
        if pod.name == "unready":
            raise OSError("no network")
        (self.folder / pod.name).write_text(node)
