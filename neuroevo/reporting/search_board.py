"""A search, live in TensorBoard. With several runs, each curve is the mean over runs."""

import struct
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from tensorboard.compat.proto.summary_pb2 import Summary
from torch.utils.tensorboard import SummaryWriter
from torch.utils.tensorboard.summary import hparams

from neuroevo.models import DPCPopulation
from neuroevo.neat.search import Search


class SearchBoard(SummaryWriter):
    def __init__(self, folder: Path, generation: int) -> None:
        # What a killed run logged after its last checkpoint is about to be logged again. A fresh run marks
        # its start too, since TensorBoard purges only from the second such mark.
        super().__init__(str(folder), purge_step=generation + 1, flush_secs=2)

    def add_generation(
        self, search: Search, population: DPCPopulation, fitness: np.ndarray, steps_per_second: float
    ) -> None:
        """Call after ``tell``. Sizes and parameters are those of each run's fittest network."""
        fitness = np.ma.masked_invalid(fitness.reshape(search.species.shape))
        leaders = fitness.argmax(1) + fitness.shape[1] * np.arange(len(fitness))
        per_network = {f"size/{name}": size for name, size in population.sizes().items()}
        per_network |= {f"parameters/{name}": getattr(population, name) for name in ("beta", "tau", "m")}
        scalars = {name: values.cpu().numpy()[leaders].mean() for name, values in per_network.items()} | {
            "fitness/best": fitness.max(1).mean(),
            "fitness/mean": fitness.mean(),
            "validation/champion": search.champion_scores.mean(),
            "species/count": search.species.max(1).mean() + 1,
        }
        scalars |= {"throughput/network_steps_per_second": steps_per_second} if steps_per_second else {}
        for name, value in scalars.items():
            if value is not np.ma.masked:
                self.add_scalar(name, value, search.generation)

    def add_results(self, config: Mapping[str, Any], test: Mapping[str, float], generation: int) -> None:
        """The settings beside the test figures, which the HParams tab compares across runs."""
        settings = {
            key: setting if isinstance(setting, int | float | str) else str(setting)
            for key, setting in config.items()
        }
        figures = {f"test/{name}": value for name, value in test.items()}
        # Not `add_hparams`, which would make a second run in a folder of its own.
        for summary in hparams(settings, figures):
            self._get_file_writer().add_summary(summary)
        for name, value in figures.items():
            self.add_scalar(name, value, generation)

    def add_picture(self, name: str, png: bytes, generation: int) -> None:
        """Not ``add_image``, which would have a figure drawn and compressed a second time."""
        width, height = struct.unpack(">II", png[16:24])
        image = Summary.Image(height=height, width=width, colorspace=4, encoded_image_string=png)
        self._get_file_writer().add_summary(Summary(value=[Summary.Value(tag=name, image=image)]), generation)
