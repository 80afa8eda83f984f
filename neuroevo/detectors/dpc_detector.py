"""The detector that a search saves: one evolved network, its input table and its threshold."""

import os
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from neuroevo._runtime import storage
from neuroevo.detectors.base import Detector
from neuroevo.detectors.input_table import InputTable
from neuroevo.detectors.model import Results
from neuroevo.detectors.plain import FLOAT, PlainRun
from neuroevo.detectors.stream import Stream, StreamOptions
from neuroevo.errors import require_between
from neuroevo.models import DPCNetwork, DPCState
from neuroevo.models.dpc.general.single import RowStepper
from neuroevo.models.dpc.spec import is_general
from neuroevo.tables.schema import Schema

# A file cannot ask for more than these. The kernel holds a window for each neuron and synapse.
MAX_PARTS, MAX_HISTORY = 100_000, 50_000_000

PIECE_ROWS, PIECE_VALUES = 65_536, 2**22
# Input wild enough to overflow the network is as novel as can be.
LARGEST = float(np.finfo(np.float32).max)


class DPCDetector(Detector):
    """Scores a row by its largest ``|y|``, in float32 as the search did. Unless ``adapts``, it is frozen."""

    kind, _model_name = "series", "a DPC network from neuroevo evolve"

    def __init__(
        self,
        network: DPCNetwork,
        table: InputTable,
        plastic_weights: np.ndarray,
        adapts: bool = True,
        channels: Sequence[str] = (),
    ) -> None:
        spec = network.to_dict()
        plastic = sum("plastic" in synapse for synapse in spec["synapses"])
        if network.inputs != table.columns:
            raise ValueError(f"the network reads {network.inputs} inputs and its table has {table.columns}")
        if plastic_weights.shape != (plastic,) or not np.isfinite(plastic_weights).all():
            raise ValueError(f"the network needs {plastic} finite plastic weights")
        parts = len(spec["neurons"]) + len(spec["synapses"])
        require_between("the number of neurons and synapses", parts, 0, MAX_PARTS)
        if plastic and 2 * parts * spec["m"] > MAX_HISTORY:
            raise ValueError(f"the network's windows would hold more than {MAX_HISTORY:,} values")
        self.n_features_in_ = len(table.offset)
        self.network_, self.threshold_, self.warmup_ = network, float(network.threshold), max(table.lags)
        self._table, self._plastic_weights = table, plastic_weights.astype(np.float32)
        self._adapts, self._schema = adapts, super().input_schema()
        if len(set(channels)) == len(channels) == self.n_features_in_:
            # Not `named`, so that a table with none of these names is still taken by position.
            self._schema = Schema(tuple(channels), None, {}, tuple(channels), False)

    @classmethod
    def _from_stored(cls, stored: storage.Stored) -> "DPCDetector":
        spec, arrays = dict(stored.fields["network"]), stored.arrays
        if "threshold" not in spec:
            raise KeyError("threshold")
        table = InputTable(tuple(stored.fields["lags"]), arrays["offset"], arrays["scale"])
        if not isinstance(adapts := stored.fields["adapts"], bool):
            raise ValueError(f"adapts must be true or false, not {adapts!r}")
        return cls(
            DPCNetwork.from_dict(spec),
            table,
            arrays["plastic_weights"],
            adapts,
            list(stored.fields["channels"]),
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        table, spec = self._table, self.network_.to_dict() | {"threshold": self.threshold_}
        arrays = {"offset": table.offset, "scale": table.scale, "plastic_weights": self._plastic_weights}
        storage.write(
            path,
            "dpc",
            {"network": spec, "lags": table.lags, "adapts": self._adapts, "channels": self._schema.features},
            arrays,
            2 if is_general(spec) else 1,
        )

    def parts(self) -> tuple[InputTable, np.ndarray, bool]:
        """Beside the network: its inputs, its plastic weights at the start, and whether those adapt."""
        return self._table, self._plastic_weights, self._adapts

    def channels_read(self) -> list[int]:
        """Those with the most synapses first."""
        spec = self.network_.to_dict()
        sources = (synapse["from"] for synapse in spec["synapses"])
        columns = [int(name[1:]) for name in sources if name not in spec["neurons"] and name[0] == "x"]
        return [
            channel for channel, _ in Counter(at // len(self._table.lags) for at in columns).most_common()
        ]

    def input_schema(self) -> Schema:
        return self._schema

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        run = self._new_run()
        return run.scores(run.finite_table(X))

    def stream(self) -> Stream:
        return self.row_stream(StreamOptions())

    def _new_run(self) -> "DPCRun":
        return DPCRun(self.network_, self._table, self._plastic_weights, self._adapts, self._schema)


class DPCRun(PlainRun):
    """An evolved network at work on one recording. One row takes a short cut past torch, with the same state.

    A channel's contribution is the size of its scaled inputs, by the weights along their paths to an output.
    """

    def __init__(
        self,
        network: DPCNetwork,
        table: InputTable,
        plastic_weights: np.ndarray,
        adapts: bool,
        schema: Schema,
    ) -> None:
        super().__init__(schema, self.scores)
        self._network, self._table, self._adapts = network, table, adapts
        self._plastic_weights = plastic_weights
        # The latest rows, each at its number modulo the length.
        self._ring, self._seen = np.empty((max(table.lags) + 1, *self._shape)), 0
        self._state = [tensor.numpy() for tensor in network.blank_state(torch.float32)]
        self._state[0][...] = plastic_weights
        self._stepped_inputs = bytearray()

    def step(self, row: Any) -> float:
        if not (type(row) is np.ndarray and row.shape == self._shape and row.dtype == FLOAT):
            row = self._finite_row(row)
        self.stepped.append(score := self._step(row))
        self._stepped_inputs += self._stepper.inputs.tobytes()
        return score

    def take_stepped(self) -> Results:
        scores, _ = super().take_stepped()
        x, self._stepped_inputs = np.frombuffer(self._stepped_inputs, np.float32), bytearray()
        return scores, self._contributions(x.reshape(len(scores), -1))

    def scores(self, rows: np.ndarray) -> np.ndarray:
        return self._pieces(rows, blames=False)[0]

    def extend(self, rows: np.ndarray) -> Results:
        return self._pieces(rows, blames=True)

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

    def _step(self, row: np.ndarray) -> float:
        score = self._stepper.step(np.ascontiguousarray(row), self._seen)
        if score < 0:
            self._finite_row(row)  # Raises.
        self._seen += 1
        return score if score < LARGEST else LARGEST

    def _pieces(self, rows: np.ndarray, blames: bool) -> tuple[np.ndarray, np.ndarray]:
        size = min(PIECE_ROWS, PIECE_VALUES // self._table.columns)
        scores, parts = np.empty(len(rows)), np.zeros(rows.shape)
        for start in range(0, len(rows), size):
            piece, depth = slice(start, start + size), len(self._ring)
            recent = self._ring[np.arange(max(self._seen - depth, 0), self._seen) % depth]
            x = self._table(np.concatenate([recent, rows[piece]]), len(recent))
            scores[piece] = self._step(rows[start]) if len(rows) == 1 else self._through_torch(x, rows[piece])
            if blames:
                parts[piece] = self._contributions(x)
        return scores, parts

    def _contributions(self, x: np.ndarray) -> np.ndarray:
        sizes = np.minimum(np.abs(x), LARGEST) * self._paths
        return sizes.reshape(len(x), *self._shape, -1).sum(2)

    def _through_torch(self, x: np.ndarray, rows: np.ndarray) -> np.ndarray:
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
