"""The codes and bounds that every back end shares."""

# A network with any but the plain ones is stored with `Extras`.
PLAIN_ACTIVATIONS = ("linear", "step", "relu", "abs", "square", "gaussian")
ACTIVATIONS = (*PLAIN_ACTIVATIONS, "tanh", "sigmoid", "sine")
LINEAR, STEP, RELU, ABS, SQUARE, GAUSSIAN, TANH, SIGMOID, SINE = range(len(ACTIVATIONS))
CORRELATIONS = ("product", "pearson", "hebbian")
# The generalised Hebbian rule's factors on source × target, source, target and 1, that give the product rule.
PRODUCT_RULE = (1.0, 0.0, 0.0, 0.0)
PAD = -1
MAX_WINDOW, MAX_DELAY, MAX_OUTPUTS = 100_000, 255, 1000
# Under Pearson's rule a signal is flat when its variance is at most FLAT * (1 + mean²).
FLAT = 1e-8
