"""Compile the source when it is installed as editable, as `uv run` does.

Installers compile only what they copy. Where PYTHONDONTWRITEBYTECODE is set, as in many images, each command would
otherwise spend longer on compiling than on a small cluster.
"""

import compileall
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CompileInPlace(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            compileall.compile_dir(Path(self.root, "src"), quiet=2)
