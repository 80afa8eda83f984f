"""Scores the detectors in version 1 files as the first release did, and does nothing else."""
