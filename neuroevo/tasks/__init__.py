"""Generators, data sets and splits. The names in ``__all__`` are for writing a task."""

from neuroevo.detectors.input_table import InputTable
from neuroevo.tasks.fitness_task import FitnessTask
from neuroevo.tasks.labelled import LabelledTask, Recording, Split
from neuroevo.tasks.records import Records, RecordTask

__all__ = ["FitnessTask", "InputTable", "LabelledTask", "RecordTask", "Recording", "Records", "Split"]
