"""From recordings to a fitted model: a draft without labels, and then what labels add."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from neuroevo.detectors.learning.marks import INCIDENT
from neuroevo.detectors.learning.outcome import Outcome
from neuroevo.detectors.protocol import Settings
from neuroevo.detectors.recordings import Recordings
from neuroevo.detectors.series.draft import SeriesDraft
from neuroevo.detectors.views import View

if TYPE_CHECKING:
    from neuroevo.detectors.records.draft import RecordsDraft

    Draft = SeriesDraft | RecordsDraft


def draft_of(kind: str, given: Recordings, settings: Settings, views: Sequence[type[View]]) -> "Draft":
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
