"""From recordings to a fitted model: a draft without labels, and then what labels add."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias

from neuroevo.detectors.context import Context, ContextModel
from neuroevo.detectors.learning.examples import Examples
from neuroevo.detectors.learning.kept import KeptRows
from neuroevo.detectors.learning.lessons import Spec
from neuroevo.detectors.learning.marks import INCIDENT
from neuroevo.detectors.learning.outcome import Outcome
from neuroevo.detectors.protocol import Fitted, Settings
from neuroevo.detectors.recordings import Recordings
from neuroevo.detectors.series.draft import SeriesDraft
from neuroevo.detectors.views import View

if TYPE_CHECKING:
    from neuroevo.detectors.records.draft import RecordsDraft

    Draft: TypeAlias = "SeriesDraft | RecordsDraft | ContextDraft"


class ContextDraft:
    """A draft of the rows as measured from their states' levels, which keeps them as they were."""

    def __init__(
        self, kind: str, given: Recordings, settings: Settings, views: Sequence[type[View]], channel: int
    ) -> None:
        self._context = Context.fit(given, channel, kind == "series")
        self._inner = _plain_draft(kind, self._context.measured(given, kind == "series"), settings, views)
        self.model, self.kept = self._inner.model, KeptRows.of(given, kind)

    @property
    def examples(self) -> Examples:
        return self._inner.examples

    def finish(self, network: Spec | None) -> Fitted:
        fitted = self._inner.finish(network)
        return fitted._replace(model=ContextModel(self._context, fitted.model))


def draft_of(kind: str, given: Recordings, settings: Settings, views: Sequence[type[View]]) -> "Draft":
    if settings.context is None:
        return _plain_draft(kind, given, settings, views)
    return ContextDraft(kind, given, settings, views, settings.context)


def _plain_draft(
    kind: str, given: Recordings, settings: Settings, views: Sequence[type[View]]
) -> "SeriesDraft | RecordsDraft":
    if kind == "series":
        return SeriesDraft(given, settings, views)
    # Here and below, because nothing else needs torch.
    from neuroevo.detectors.records.draft import RecordsDraft

    return RecordsDraft(given, settings)


def teach(draft: "Draft", settings: Settings) -> Outcome:
    if not (draft.kept.marks == INCIDENT).any():
        return Outcome()
    if len(draft.examples.incidents) < 2:
        return Outcome(incidents=1)
    from neuroevo.detectors.learning.course import SEARCHES, SETTINGS, evolved
    from neuroevo.models.dpc.backends import device_for

    return evolved(
        draft.examples,
        settings.effort,
        settings.seed,
        device_for(settings.device, SEARCHES * SETTINGS["population"]),
    )
