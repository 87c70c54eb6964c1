"""What is saved of followed files, so that a restart goes on where the saved rows end: numbers, hashes and paths."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from wdf_monitor.sources.followed_file import FollowedFile, Progress

_UNFINISHED = "unfinished"
_MAX_UNFINISHED = 16


class Positions:
    """The changes that the next delivery has to carry."""

    def __init__(self, saved: Mapping[str, Any]) -> None:
        self._changes: dict[str, Any] = {}
        # Of files that are read whole and were left half way, by their digest: how many records were delivered.
        self._unfinished: dict[int, int] = dict(saved.get(_UNFINISHED, ()))

    def __bool__(self) -> bool:
        return bool(self._changes)

    def take(self) -> dict[str, Any]:
        changes, self._changes = self._changes, {}
        return changes

    def note(self, file: FollowedFile, *, gone: bool = False) -> None:
        """`gone` says that there is no rest of it to look for."""
        if file.progress:
            self._changes[_key(file.progress)] = {
                "path": os.fsencode(file.path).decode("latin-1"),  # a name need not be UTF-8
                "inode": file.status.st_ino,
                "bytes": file.status.st_size,
                "modified": file.status.st_mtime_ns,
                "size": file.size,
                "progress": list(file.progress),
                "outline": file.outline and list(file.outline),
                "gone": gone,
            }

    def forget(self, progress: Progress) -> None:
        self._changes[_key(progress)] = None

    def delivered(self, whole: Progress) -> int:
        return self._unfinished.get(whole.digest, 0)

    def note_delivered(self, whole: Progress, records: int | None) -> None:
        """None once there are no more."""
        self._unfinished.pop(whole.digest, None)
        if records is not None:
            self._unfinished = dict([*self._unfinished.items(), (whole.digest, records)][-_MAX_UNFINISHED:])
        self._changes[_UNFINISHED] = [list(item) for item in self._unfinished.items()] or None


def _key(progress: Progress) -> str:
    return f"{progress.digest:x}-{progress.identity:x}"


def saved_files(saved: Mapping[str, Any], now: float) -> list[tuple[FollowedFile, bool]]:
    """Each file as it was when last read, oldest first, and whether it was gone."""
    files = []
    for entry in sorted((saved[key] for key in saved.keys() - {_UNFINISHED}), key=lambda entry: entry["modified"]):
        status = os.stat_result(
            (0, entry["inode"], 0, 0, 0, 0, entry["bytes"], 0, 0, 0), {"st_mtime_ns": entry["modified"]}
        )
        file = FollowedFile(Path(os.fsdecode(entry["path"].encode("latin-1"))), status, now)
        file.progress, file.outline = Progress(*entry["progress"]), entry["outline"] and tuple(entry["outline"])
        file.size, file.modified = entry["size"], entry["modified"]
        file.idle = not file.outline or file.progress.offset == file.size
        files.append((file, entry["gone"]))
    return files
