"""Puts the binary that WAKELOOP_PACK names in the wheel, which is then for this platform alone."""

import os

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.tags import platform_tags


class Binary(BuildHookInterface):
    def initialize(self, version, build_data):
        if binary := os.environ.get("WAKELOOP_PACK"):
            name = "wakeloop.exe" if os.name == "nt" else "wakeloop"
            build_data["force_include"][binary] = f"wakeloop/bin/{name}"
            build_data.update(pure_python=False, tag=f"py3-none-{next(iter(platform_tags()))}")
            for licence in ("LICENSE-APACHE", "LICENSE-MIT"):
                build_data["force_include"][f"{self.root}/../../{licence}"] = f"wakeloop/{licence}"
