"""Puts the inbox's SQL, which the TypeScript package shares, into what is built."""

import shutil
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class InboxSql(BuildHookInterface):
    def initialize(self, version, build_data):
        if Path(self.root, "PKG-INFO").exists():
            return  # This is a source distribution, which has its own copy.
        shared = Path(self.root).parent / "inbox.sql"
        if version == "editable":
            # An editable install imports the source folder, and nothing from the wheel.
            shutil.copy(shared, Path(self.root, "src/outbox_contracts"))
        else:
            folder = "src/outbox_contracts" if self.target_name == "sdist" else "outbox_contracts"
            build_data["force_include"][str(shared)] = f"{folder}/inbox.sql"
