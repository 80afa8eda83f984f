"""The detector that a search saves: one evolved network, its input table and its threshold."""

import os

import numpy as np
import torch
from numpy.typing import ArrayLike

from neuroevo import storage
from neuroevo.detection.base import Detector, Stream, finite_rows
from neuroevo.detection.input_table import InputTable
from neuroevo.models import DPCNetwork, DPCState

# A file cannot ask for more window memory than this many values.
MAX_HISTORY = 50_000_000
PIECE_ROWS = 65_536


class DPCDetector(Detector):
    """Scores a row by ``|y|``, in float32 as the search did. Unless ``adapts``, the network is frozen."""

    def __init__(
        self, network: DPCNetwork, table: InputTable, plastic_weights: np.ndarray, adapts: bool = True
    ) -> None:
        spec = network.to_dict()
        plastic = sum("plastic" in synapse for synapse in spec["synapses"])
        if network.inputs != table.columns:
            raise ValueError(f"the network reads {network.inputs} inputs and its table has {table.columns}")
        if plastic_weights.shape != (plastic,) or not np.isfinite(plastic_weights).all():
            raise ValueError(f"the network needs {plastic} finite plastic weights")
        if 2 * plastic * spec["m"] > MAX_HISTORY:
            raise ValueError(f"the network's windows hold more than {MAX_HISTORY} values")
        self.network_, self.threshold_, self.warmup_ = network, float(network.threshold), max(table.lags)
        self._table, self._plastic_weights = table, plastic_weights.astype(np.float32)
        self._adapts = adapts

    @classmethod
    def from_stored(cls, stored: storage.Stored) -> "DPCDetector":
        spec, arrays = dict(stored.fields["network"]), stored.arrays
        if "threshold" not in spec:
            raise KeyError("threshold")
        table = InputTable(tuple(stored.fields["lags"]), arrays["offset"], arrays["scale"])
        if not isinstance(adapts := stored.fields.get("adapts", True), bool):
            raise ValueError(f"adapts must be true or false, not {adapts!r}")
        return cls(DPCNetwork.from_dict(spec), table, arrays["plastic_weights"], adapts)

    def save(self, path: str | os.PathLike[str]) -> None:
        table, spec = self._table, self.network_.to_dict() | {"threshold": self.threshold_}
        arrays = {"offset": table.offset, "scale": table.scale, "plastic_weights": self._plastic_weights}
        storage.write(path, "dpc", {"network": spec, "lags": table.lags, "adapts": self._adapts}, arrays)

    def decision_function(self, rows: ArrayLike) -> np.ndarray:
        rows, stream = finite_rows(rows, len(self._table.offset)), _DPCStream(self)
        pieces = np.split(rows, range(PIECE_ROWS, len(rows), PIECE_ROWS))
        return np.concatenate([stream.extend(piece) for piece in pieces])

    def stream(self) -> Stream:
        return _DPCStream(self)


class _DPCStream:
    def __init__(self, detector: DPCDetector) -> None:
        self._network, self._table, self._adapts = detector.network_, detector._table, detector._adapts
        self._recent = np.empty((0, len(self._table.offset)))
        _, blank = self._network(torch.empty(0, self._table.columns, dtype=torch.float32))
        self._state: DPCState = blank._replace(
            plastic_weights=torch.tensor(detector._plastic_weights)[None, None]
        )

    def step(self, row: ArrayLike) -> float:
        return float(self.extend(finite_rows(np.reshape(row, (1, -1)), self._recent.shape[1]))[0])

    def extend(self, rows: np.ndarray) -> np.ndarray:
        known = np.concatenate([self._recent, rows])
        with torch.no_grad():
            y, self._state = self._network(
                torch.from_numpy(self._table(known, len(self._recent))), self._state, self._adapts
            )
        self._recent = known[-max(self._table.lags) - 1 :]
        # Input wild enough to overflow the network is as novel as can be.
        return np.nan_to_num(y.abs().numpy(), nan=torch.finfo(y.dtype).max).astype(np.float64)
