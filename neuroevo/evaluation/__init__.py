"""Measures and comparison detectors."""
