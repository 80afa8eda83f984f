"""Rows of a .npy file. NumPy's own readers load or map the whole of it, which a cap on memory forbids."""

import math
import os
from typing import BinaryIO

import numpy as np
from numpy.lib import format as npy

from neuroevo.errors import InputError


class NpyFile:
    def __init__(self, file: BinaryIO) -> None:
        version, _ = npy.read_magic(file)
        read_header = npy.read_array_header_1_0 if version == 1 else npy.read_array_header_2_0
        shape, self._by_column, self.dtype = read_header(file)
        self._file, self._start, self._row_shape = file, file.tell(), shape[1:]
        if self.dtype.hasobject or not self.dtype.itemsize:
            raise ValueError(f"it holds {self.dtype}")
        if len(shape) not in ((1,) if self.dtype.names else (1, 2)) or min(shape[1:], default=1) < 1:
            raise InputError(f"the array must have shape [rows, columns], not {list(shape)}")
        if file.seek(0, os.SEEK_END) < self._start + math.prod(shape) * self.dtype.itemsize:
            raise ValueError("it is cut short")
        # Version 3 differs from 2 only in writing names as UTF-8.
        names = [name.encode("latin-1").decode() if version == 3 else name for name in self.dtype.names or ()]
        self.names, self.rows, self.width = names or None, shape[0], len(names) or math.prod(shape[1:])

    def read(self, start: int, count: int) -> np.ndarray:
        per_row = math.prod(self._row_shape)
        if self._by_column and self._row_shape:
            return np.column_stack([self._items(at * self.rows + start, count) for at in range(per_row)])
        return self._items(start * per_row, count * per_row).reshape(count, *self._row_shape)

    def _items(self, start: int, count: int) -> np.ndarray:
        self._file.seek(self._start + start * self.dtype.itemsize)
        items = np.frombuffer(self._file.read(count * self.dtype.itemsize), self.dtype)
        return items.astype(self.dtype.newbyteorder("="))
