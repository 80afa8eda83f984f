"""The detector that a search saves: one evolved network, its input table and its threshold."""

import os
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from neuroevo._runtime import storage
from neuroevo.detectors.base import Detector
from neuroevo.detectors.dpc_stream import DPCStream
from neuroevo.detectors.input_table import InputTable
from neuroevo.detectors.streams import PieceScorer
from neuroevo.errors import require_between
from neuroevo.models import DPCNetwork
from neuroevo.models.dpc.spec import is_general
from neuroevo.tables.columns import Columns

# A file cannot ask for more than these. The kernel holds a window for each neuron and synapse.
MAX_PARTS, MAX_HISTORY = 100_000, 50_000_000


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
        self._adapts, self._columns = adapts, super().input_columns()
        if len(set(channels)) == len(channels) == self.n_features_in_:
            # Not `named`, so that a table with none of these names is still taken by position.
            self._columns = Columns(tuple(channels), None, {}, tuple(channels), False)

    @classmethod
    def _from_stored(cls, stored: storage.Stored) -> "DPCDetector":
        spec, arrays = dict(stored.fields["network"]), stored.arrays
        if "threshold" not in spec:
            raise KeyError("threshold")
        table = InputTable(tuple(stored.fields["lags"]), arrays["offset"], arrays["scale"])
        if not isinstance(adapts := stored.fields.get("adapts", True), bool):
            raise ValueError(f"adapts must be true or false, not {adapts!r}")
        return cls(
            DPCNetwork.from_dict(spec),
            table,
            arrays["plastic_weights"],
            adapts,
            list(stored.fields.get("channels", ())),
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        table, spec = self._table, self.network_.to_dict() | {"threshold": self.threshold_}
        arrays = {"offset": table.offset, "scale": table.scale, "plastic_weights": self._plastic_weights}
        storage.write(
            path,
            "dpc",
            {"network": spec, "lags": table.lags, "adapts": self._adapts, "channels": self._columns.features},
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

    def input_columns(self) -> Columns:
        return self._columns

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        return self.stream().extend(X)

    def stream(self) -> DPCStream:
        return DPCStream(self.network_, self._table, self._plastic_weights, self._adapts, self._columns)

    def _piece_scorer(self) -> PieceScorer:
        return self.stream().with_contributions
