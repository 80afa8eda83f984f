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


@pytest.fixture(params=[Backend("reference", "cpu"), Backend("cpu", "cpu")], ids="-on-".join, scope="session")
def backend(request):
    return request.param
