"""From recordings to a fitted model: a base model without labels, and then what labels add."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from neuroevo.detectors.conditions.assembly import Assembly, with_increments
from neuroevo.detectors.conditions.counters import find_counters
from neuroevo.detectors.conditions.model import ConditionedModel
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

    BaseModel: TypeAlias = "ConditionedBaseModel | RecordsBaseModel | ContextBaseModel"


class ContextBaseModel:
    """A base model of the rows as measured from their states' levels, which keeps them as they were."""

    def __init__(
        self, kind: str, given: Recordings, settings: Settings, views: Sequence[type[View]], channel: int
    ) -> None:
        self._context = Context.fit(given, channel, kind == "series")
        self.inner = _plain_base_model(kind, self._context.measured(given, kind == "series"), settings, views)
        self.model, self.kept = self.inner.model, KeptRows.of(given, kind)

    @property
    def examples(self) -> Examples:
        return self.inner.examples

    def finish(self, network: Spec | None) -> Fitted:
        fitted = self.inner.finish(network)
        return fitted._replace(model=ContextModel(self._context, fitted.model))


class ConditionedBaseModel:
    """A base model of a series: the views, and the conditions beside them.

    The ``earlier`` model of a detector that is learning more settles how each channel is read.
    """

    def __init__(
        self,
        given: Recordings,
        settings: Settings,
        views: Sequence[type[View]],
        earlier: ConditionedModel | None,
    ) -> None:
        is_counter = earlier.is_counter if earlier else find_counters(given.tables)
        self._views: Any = _in_context("series", with_increments(given, is_counter), settings, views)
        self.model, self.kept = self._views.model, KeptRows.of(given, "series")
        learnt = (self._views if settings.context is None else self._views.inner).learnt
        self._assembly = Assembly(
            given, learnt, is_counter, settings, earlier.conditions if earlier else None
        )

    @property
    def examples(self) -> Examples:
        return self._views.examples

    def finish(self, network: Spec | None) -> Fitted:
        fitted = self._views.finish(network)
        return fitted._replace(
            model=self._assembly.model(fitted.model, fitted.novelty, self.kept, fitted.threshold)
        )


def base_model_of(
    kind: str,
    given: Recordings,
    settings: Settings,
    views: Sequence[type[View]],
    earlier: ConditionedModel | None = None,
) -> "BaseModel":
    if kind == "series":
        return ConditionedBaseModel(given, settings, views, earlier)
    return _in_context(kind, given, settings, views)


def _in_context(kind: str, given: Recordings, settings: Settings, views: Sequence[type[View]]) -> Any:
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


def teach(base: "BaseModel | SeriesBaseModel", settings: Settings) -> Outcome:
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
