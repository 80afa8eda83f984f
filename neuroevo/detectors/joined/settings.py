"""What a fit is asked for."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from neuroevo.detectors.joined.model import Model

LEAST_ROWS = {"series": 30, "records": 8}


@dataclass(frozen=True)
class Parts:
    """The parts of the method, which the ablation turns off one at a time."""

    search: str = "evolution"  # or "random", or "none" for fixed features
    plasticity: bool = True
    kernels: bool = True


class Settings(NamedTuple):
    false_alarm_rate: float
    effort: float
    seed: int
    parts: Parts

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.effort))


class Fitted(NamedTuple):
    model: Model
    threshold: float
    notes: dict[str, Any]  # how the fit went, for `describe`
