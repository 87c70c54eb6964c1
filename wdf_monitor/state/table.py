"""Growable columns with an index on a 64-bit key, worked a whole batch at a time."""

from collections.abc import Mapping

import numpy as np

from wdf_monitor.arrays import Array, Bools, Indices, Keys

_EMPTY = -1
_LEAST_CAPACITY = 1024


class Table:
    """Rows in order of arrival. Key 0 means "no key": such a row is always new, and is never found.

    The index is an open-addressed hash table of row numbers. It costs about 10 bytes a row, where a dict takes 100.
    """

    def __init__(self, defaults: Mapping[str, np.generic]) -> None:
        self._defaults = {"key": np.uint64(0), **defaults}
        self._columns = {name: np.empty(_LEAST_CAPACITY, value.dtype) for name, value in self._defaults.items()}
        self._size = 0
        self._reindex()

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, name: str) -> Array:
        """A writable view, good until the table next grows or shrinks."""
        return self._columns[name][: self._size]

    def find(self, keys: Keys) -> Indices:
        """Each key's row, or -1."""
        rows = np.full(len(keys), _EMPTY, np.intp)
        seeking = np.flatnonzero(keys)
        slots = self._home(keys[seeking])
        while len(seeking):
            held = self._slots[slots]
            taken = held != _EMPTY
            seeking, slots, held = seeking[taken], slots[taken], held[taken]
            hit = self._columns["key"][held] == keys[seeking]
            rows[seeking[hit]] = held[hit]
            seeking, slots = seeking[~hit], self._next(slots[~hit])
        return rows

    def locate(self, keys: Keys) -> Indices:
        """Each key's row, made with the default values if there was none."""
        rows = self.find(keys)
        absent = np.flatnonzero(rows == _EMPTY)
        new = keys[absent]
        first = np.where(new == 0, np.arange(len(new)), first_occurrence(new))
        leads = first == np.arange(len(new))
        rows[absent] = self._size + (np.cumsum(leads) - 1)[first]
        self._append(new[leads])
        return rows

    def keep(self, mask: Bools) -> None:
        size = int(mask.sum())
        for name in self._columns:
            self._move(name, self[name][mask], size)
        self._size = size
        self._reindex()

    def _append(self, keys: Keys) -> None:
        start, end = self._size, self._size + len(keys)
        for name, default in self._defaults.items():
            if end > len(self._columns[name]):
                self._move(name, self[name], end)
            self._columns[name][start:end] = keys if name == "key" else default
        self._size = end
        if 2 * end > len(self._slots):
            self._reindex()
        else:
            self._index(start, end)

    def _move(self, name: str, values: Array, size: int) -> None:
        column = np.empty(max(2 * size, _LEAST_CAPACITY), values.dtype)
        column[: len(values)] = values
        self._columns[name] = column

    def _reindex(self) -> None:
        self._slots = np.full(1 << (2 * max(self._size, _LEAST_CAPACITY)).bit_length(), _EMPTY, np.int32)
        for start in range(0, self._size, 1 << 16):
            self._index(start, min(start + (1 << 16), self._size))

    def _index(self, start: int, end: int) -> None:
        keys = self._columns["key"]
        rows = start + np.flatnonzero(keys[start:end])
        slots = self._home(keys[rows])
        while len(rows):
            free = self._slots[slots] == _EMPTY
            self._slots[slots[free]] = rows[free]  # of several that want one slot, one gets it
            homeless = self._slots[slots] != rows
            rows, slots = rows[homeless], self._next(slots[homeless])

    def _home(self, keys: Keys) -> Indices:
        # Keys made from positions need not be well mixed, so take the high bits of a product with 2^64 / golden ratio.
        shift = np.uint64(65 - len(self._slots).bit_length())
        return ((keys * np.uint64(0x9E3779B97F4A7C15)) >> shift).astype(np.intp)

    def _next(self, slots: Indices) -> Indices:
        return (slots + 1) & (len(self._slots) - 1)


def first_occurrence(values: Array) -> Indices:
    """For each value, the position at which it first stands."""
    ordered = np.sort(values)
    if not (ordered[1:] == ordered[:-1]).any():  # the usual case, and a plain sort is many times faster
        return np.arange(len(values))
    _, first, inverse = np.unique(values, return_index=True, return_inverse=True)
    return first[inverse]
