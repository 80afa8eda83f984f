"""The commands. No other package knows Hydra."""

import os

# Torch's idle threads would otherwise spin on the cores that our kernels need. Read when torch loads.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
