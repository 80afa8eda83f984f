"""Generators, data sets, splits and fitness."""
