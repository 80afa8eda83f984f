"""What a model has learnt, in words."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from neuroevo.detectors.v1.model import OFFSET_NEURON, Model, Predictor


def describe_model(model: Model, names: Sequence[str]) -> dict[str, Any]:
    if model.pooled:
        kernels = len(model.views[0].kernels.means)
        chosen = "DPC networks that predict each feature from the others"
        return {"model": chosen if model.predictors else f"EBFDD with {kernels} elliptical kernels"}
    channels = [f"{name}: {_channel(model, index, names)}" for index, name in enumerate(names)]
    return {
        "model": "DPC predictors, with elliptical kernels on their errors and on recent history",
        "channels": channels,
    }


def _channel(model: Model, index: int, names: Sequence[str]) -> str:
    predictor = next((predictor for predictor in model.predictors if predictor.channel == index), None)
    if predictor is None:
        return "constant or nearly empty in training, so only its level is watched"
    phrases = ["drifts, so its steps are modelled"] if model.channels[index].drifts else []
    if model.channels[index].holds:
        phrases.append("often missing, so its last reading is held")
    phrases.append(_predictor(predictor, names))
    for view in (view for view in model.views if view.features[0].channel == index):
        kind, spans = view.features[0].kind, sorted({feature.span for feature in view.features})
        if kind == "value":
            phrases.append(f"{len(view.kernels.means)} kernels on lags {_ranges(spans)}")
        elif kind != "level":
            phrases.append(f"errors averaged over {_ranges(spans)} rows")
    return "; ".join(phrases)


def _predictor(predictor: Predictor, names: Sequence[str]) -> str:
    lags = sorted(tap.lag for tap in predictor.taps[1:] if tap.channel == predictor.channel)
    others = sorted({tap.channel for tap in predictor.taps} - {predictor.channel})
    text = f"predicted from its lags {_ranges(lags)}"
    if others:
        text += f" and from {', '.join(names[other] for other in others)}"
    hidden = [kind for name, kind in predictor.network.get("neurons", {}).items() if name != OFFSET_NEURON]
    return f"{text}, with evolved neurons ({', '.join(hidden)})" if hidden else text


def _ranges(numbers: Sequence[int]) -> str:
    runs = ([n for _, n in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
