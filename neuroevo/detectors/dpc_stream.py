"""An evolved network at work on one recording."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import torch

from neuroevo._runtime.warnings import warn
from neuroevo.detectors.base import finite_rows
from neuroevo.detectors.input_table import InputTable
from neuroevo.models import DPCNetwork, DPCState
from neuroevo.models.dpc.general.single import RowStepper
from neuroevo.tables.columns import Columns, column_names
from neuroevo.tables.frames import as_pandas

PIECE_ROWS, PIECE_VALUES = 65_536, 2**22
# Input wild enough to overflow the network is as novel as can be.
LARGEST = float(np.finfo(np.float32).max)


class DPCStream:
    """One row takes a short cut past torch. Both ways carry the same state."""

    def __init__(
        self,
        network: DPCNetwork,
        table: InputTable,
        plastic_weights: np.ndarray,
        adapts: bool,
        columns: Columns,
    ) -> None:
        self._network, self._table, self._adapts, self._columns = network, table, adapts, columns
        self._plastic_weights, self._shape = plastic_weights, table.offset.shape
        # The latest rows, each at its number modulo the length.
        self._ring, self._seen = np.empty((max(table.lags) + 1, *self._shape)), 0
        self._state = [tensor.numpy() for tensor in network.blank_state(torch.float32)]
        self._state[0][...] = plastic_weights

    def step(self, row: Any) -> float:
        """A sequence in the channels' order, or a mapping or pandas row by name."""
        if not (type(row) is np.ndarray and row.shape == self._shape and row.dtype == np.float64):
            is_named = isinstance(row, Mapping) or hasattr(row, "iloc")
            cells = self._columns.row(row) if is_named else row
            (row,) = finite_rows(np.reshape(cells, (1, -1)), *self._shape)
        score = self._stepper.step(np.ascontiguousarray(row), self._seen)
        if score < 0:
            finite_rows(row[None], *self._shape)  # Raises.
        self._seen += 1
        return score if score < LARGEST else LARGEST

    def extend(self, table: Any) -> np.ndarray:
        table = as_pandas(table)
        if (names := column_names(table) if np.ndim(table) == 2 else None) is not None:
            if self._columns.go_by_name(names):
                table = self._columns.values(table)
            elif self._columns.has_own_names and len(names) > 1:
                warn(self._columns.taken_in_order())
        return self._pieces(finite_rows(table, *self._shape), False)[0]

    def with_contributions(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A channel's is the size of its scaled inputs, by the weights along their paths to an output."""
        return self._pieces(rows, True)

    @cached_property
    def _stepper(self) -> RowStepper:
        table = self._table
        return RowStepper(
            self._network, self._state, self._adapts, self._ring, table.lags, table.offset, table.scale
        )

    @cached_property
    def _paths(self) -> np.ndarray:
        spec, plastic = self._network.to_dict(), iter(np.abs(self._plastic_weights).tolist())
        sizes = [
            (synapse, abs(synapse["weight"]) if "weight" in synapse else next(plastic) or 1.0)
            for synapse in spec["synapses"]
        ]
        order = {name: place for place, name in enumerate(spec["neurons"])}
        reach, paths = dict.fromkeys(order, 0.0), np.zeros(self._table.columns)
        for synapse, size in sorted(sizes, key=lambda pair: -order.get(pair[0]["to"], len(order))):
            worth = min(size * reach.get(synapse["to"], 1.0), LARGEST)
            if synapse["from"] in reach:
                reach[synapse["from"]] += worth
            elif synapse["from"][0] == "x":
                paths[int(synapse["from"][1:])] += worth
        return paths

    def _pieces(self, rows: np.ndarray, blames: bool) -> tuple[np.ndarray, np.ndarray]:
        size = min(PIECE_ROWS, PIECE_VALUES // self._table.columns)
        scores, parts = np.empty(len(rows)), np.zeros(rows.shape)
        for start in range(0, len(rows), size):
            piece, depth = slice(start, start + size), len(self._ring)
            recent = self._ring[np.arange(max(self._seen - depth, 0), self._seen) % depth]
            x = self._table(np.concatenate([recent, rows[piece]]), len(recent))
            scores[piece] = self.step(rows[start]) if len(rows) == 1 else self._score(x, rows[piece])
            if blames:
                sizes = np.minimum(np.abs(x), LARGEST) * self._paths
                parts[piece] = sizes.reshape(len(x), *self._shape, -1).sum(2)
        return scores, parts

    def _score(self, x: np.ndarray, rows: np.ndarray) -> np.ndarray:
        with torch.no_grad():
            y, after = self._network(
                torch.from_numpy(x), DPCState(*map(torch.from_numpy, self._state)), self._adapts
            )
        for old, new in zip(self._state, after, strict=True):
            old[...] = new.numpy()
        self._seen, latest = self._seen + len(rows), rows[-len(self._ring) :]
        self._ring[np.arange(self._seen - len(latest), self._seen) % len(self._ring)] = latest
        y = y.abs().amax(1) if self._network.outputs else y.abs()
        return np.nan_to_num(y.numpy(), nan=LARGEST).astype(np.float64)
