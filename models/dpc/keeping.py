"""What is worked out from a search's segments once, and not at every call."""

from collections.abc import Callable
from typing import TypeVar

from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

T = TypeVar("T")


def kept_with(derive: Callable[..., T]) -> Callable[..., T]:
    """Works a result out once for as long as the segments live unchanged."""
    known = WeakIdKeyDictionary()

    def remembered(segments: Tensor, *settings: int) -> T:
        if segments.is_inference():  # Such a tensor keeps no count of its changes.
            return derive(segments, *settings)
        if segments not in known or known[segments][0] != segments._version:
            known[segments] = segments._version, {}
        if settings not in (results := known[segments][1]):
            results[settings] = derive(segments, *settings)
        return results[settings]

    return remembered
