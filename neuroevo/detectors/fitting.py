"""From recordings to a fitted model: a base model without labels, and then what labels add."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias

from neuroevo.detectors.context import Context, ContextModel
from neuroevo.detectors.feedback.examples import Examples
from neuroevo.detectors.feedback.kept import KeptRows
from neuroevo.detectors.feedback.learnt import Spec
from neuroevo.detectors.feedback.marks import INCIDENT
from neuroevo.detectors.feedback.outcome import Outcome
from neuroevo.detectors.model import Fitted, Settings
from neuroevo.detectors.recordings import Recordings
from neuroevo.detectors.series.fitting import SeriesBaseModel
from neuroevo.detectors.series.views import View

if TYPE_CHECKING:
    from neuroevo.detectors.records.fitting import RecordsBaseModel

    BaseModel: TypeAlias = "SeriesBaseModel | RecordsBaseModel | ContextBaseModel"


class ContextBaseModel:
    """A base model of the rows as measured from their states' levels, which keeps them as they were."""

    def __init__(
        self, kind: str, given: Recordings, settings: Settings, views: Sequence[type[View]], channel: int
    ) -> None:
        self._context = Context.fit(given, channel, kind == "series")
        self._inner = _plain_base_model(
            kind, self._context.measured(given, kind == "series"), settings, views
        )
        self.model, self.kept = self._inner.model, KeptRows.of(given, kind)

    @property
    def examples(self) -> Examples:
        return self._inner.examples

    def finish(self, network: Spec | None) -> Fitted:
        fitted = self._inner.finish(network)
        return fitted._replace(model=ContextModel(self._context, fitted.model))


def base_model_of(
    kind: str, given: Recordings, settings: Settings, views: Sequence[type[View]]
) -> "BaseModel":
    if settings.context is None:
        return _plain_base_model(kind, given, settings, views)
    return ContextBaseModel(kind, given, settings, views, settings.context)


def _plain_base_model(
    kind: str, given: Recordings, settings: Settings, views: Sequence[type[View]]
) -> "SeriesBaseModel | RecordsBaseModel":
    if kind == "series":
        return SeriesBaseModel(given, settings, views)
    # Here and below, because nothing else needs torch.
    from neuroevo.detectors.records.fitting import RecordsBaseModel

    return RecordsBaseModel(given, settings)


def teach(base: "BaseModel", settings: Settings) -> Outcome:
    if not (base.kept.marks == INCIDENT).any():
        return Outcome()
    if len(base.examples.incidents) < 2:
        return Outcome(incidents=1)
    from neuroevo.detectors.feedback.search import SEARCHES, SETTINGS, evolved
    from neuroevo.models.dpc.backends import device_for

    return evolved(
        base.examples,
        settings.effort,
        settings.seed,
        device_for(settings.device, SEARCHES * SETTINGS["population"]),
    )
