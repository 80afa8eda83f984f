"""Detectors that take raw rows, and their files."""
