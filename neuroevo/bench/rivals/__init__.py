"""The detectors that ours are compared with."""
