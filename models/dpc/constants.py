"""The codes and bounds that every back end shares."""

ACTIVATIONS = ("linear", "step", "relu", "abs", "square", "gaussian")
LINEAR, STEP, RELU, ABS, SQUARE, GAUSSIAN = range(len(ACTIVATIONS))
CORRELATIONS = ("product", "pearson")
PAD = -1
MAX_WINDOW = 100_000
# Under Pearson's rule a signal is flat when its variance is at most FLAT * (1 + mean²).
FLAT = 1e-8
