"""The detector that a search saves: one evolved network, its input table and its threshold."""

import os
from collections import Counter
from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import ArrayLike

from neuroevo._runtime import storage
from neuroevo.detectors.base import Detector, Stream, finite_rows
from neuroevo.detectors.input_table import InputTable
from neuroevo.errors import require_between
from neuroevo.models import DPCNetwork, DPCState
from neuroevo.models.dpc.spec import is_general

# A file cannot ask for more than these. The kernel holds a window for each neuron and synapse.
MAX_PARTS, MAX_HISTORY = 100_000, 50_000_000
PIECE_ROWS, PIECE_VALUES = 65_536, 2**22


class DPCDetector(Detector):
    """Scores a row by its largest ``|y|``, in float32 as the search did. Unless ``adapts``, it is frozen."""

    kind, _model_name = "series", "a DPC network from neuroevo evolve"

    def __init__(
        self, network: DPCNetwork, table: InputTable, plastic_weights: np.ndarray, adapts: bool = True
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
        self._adapts = adapts

    @classmethod
    def _from_stored(cls, stored: storage.Stored) -> "DPCDetector":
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
        storage.write(
            path,
            "dpc",
            {"network": spec, "lags": table.lags, "adapts": self._adapts},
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

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        return _DPCStream(self).extend(finite_rows(X, self.n_features_in_))

    def stream(self) -> Stream:
        return _DPCStream(self)

    def _piece_scorer(self) -> Callable[[np.ndarray], np.ndarray]:
        return _DPCStream(self).extend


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
        size = min(PIECE_ROWS, PIECE_VALUES // self._table.columns)
        return np.concatenate([self._score(piece) for piece in np.split(rows, range(size, len(rows), size))])

    def _score(self, rows: np.ndarray) -> np.ndarray:
        known = np.concatenate([self._recent, rows])
        with torch.no_grad():
            y, self._state = self._network(
                torch.from_numpy(self._table(known, len(self._recent))), self._state, self._adapts
            )
        self._recent = known[-max(self._table.lags) - 1 :]
        y = y.abs().amax(1) if self._network.outputs else y.abs()
        # Input wild enough to overflow the network is as novel as can be.
        return np.nan_to_num(y.numpy(), nan=torch.finfo(y.dtype).max).astype(np.float64)
