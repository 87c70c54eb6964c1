"""Which files there are."""

import glob
import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from wdf_monitor.sources.followed_file import Inode, inode_of

Listing = dict[Inode, tuple[Path, os.stat_result]]


def _list(paths: Iterable[Path]) -> Listing:
    """The regular files among these, oldest first."""
    found = []
    for path in paths:
        with suppress(OSError):
            if stat.S_ISREG((status := path.stat()).st_mode):
                found.append((path, status))
    found.sort(key=lambda entry: (entry[1].st_mtime_ns, entry[0]))
    return {inode_of(status): (path, status) for path, status in found}


def list_matches(pattern: Path) -> Listing:
    matches = map(Path, glob.iglob(str(pattern), recursive=True))  # noqa: PTH207 (Path.glob takes no root)
    return _list([pattern] if pattern.is_file() else matches)


def list_folder(folder: Path) -> Listing:
    try:
        return _list(folder.iterdir())
    except OSError:
        return {}
