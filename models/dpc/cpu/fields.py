"""Where each vector lies within a unit, in the three ``unit_*`` arrays."""

from .lanes import WIDTH

# unit_rows
ROW = 0  # the head's neurons, or a synapse's sources
LAGGED = WIDTH  # the same, m steps ago
OWNER = 2 * WIDTH  # head: the cell, or -1 in an idle lane

# unit_values
SPREAD = 0  # count² times the signal's variance, or infinity where it is flat
WEAR = WIDTH
WEIGHT = 2 * WIDTH  # synapse
SHARED = 3 * WIDTH  # synapse: the numerator of R
ACTIVATION = 2 * WIDTH  # head, as are those below
UNGATED = 2 * WIDTH  # in a loop, in place of that: 1 if there is no modulator
RATE = 3 * WIDTH  # -1 / tau
GAIN = 4 * WIDTH  # -beta / tau
LEFT = 5 * WIDTH  # steps to take in this chunk
COUNT = 6 * WIDTH  # steps in the window
WINDOW = 7 * WIDTH  # m
CONSTANT = 4 * WIDTH  # synapse in a loop: the last factor of the Hebbian rule

# unit_sums, over the window
SUM = 0
SQUARES = WIDTH
PRODUCTS = 2 * WIDTH  # synapse: of source and target
NEW = 2 * WIDTH  # head: the value that enters
OLD = 3 * WIDTH  # head: the value that leaves
FACTORS = 0  # head in a loop, under the Hebbian rule: its first three factors, in place of those above
