from importlib.util import find_spec
from typing import NamedTuple

import pytest
import torch

from neuroevo.models import DPCNetwork, DPCPopulation


class Backend(NamedTuple):
    name: str
    device: str

    @property
    def slow(self):
        """Whether it takes milliseconds a step."""
        return self.name == "reference" or (self.name, self.device) == ("cuda", "cpu")

    def network(self, spec):
        return DPCNetwork.from_dict(spec).to(self.device)

    def population(self, specs):
        return DPCPopulation.from_networks(map(self.network, specs))

    def tensor(self, values, dtype=torch.float64):
        return torch.tensor(values, dtype=dtype, device=self.device)


CUDA = pytest.param(
    Backend("cuda", "cuda" if torch.cuda.is_available() else "cpu"),
    marks=[
        pytest.mark.skipif(find_spec("triton") is None, reason="Triton is not installed"),
        *([pytest.mark.gpu] if torch.cuda.is_available() else []),
    ],
)


@pytest.fixture(
    params=[Backend("reference", "cpu"), Backend("cpu", "cpu"), CUDA], ids="-on-".join, scope="session"
)
def backend(request):
    return request.param


@pytest.fixture(params=[CUDA], ids="-on-".join, scope="session")
def cuda(request):
    return request.param
