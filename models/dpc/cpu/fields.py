"""Where each vector lies within a unit, in a block's three ``unit_*`` arrays."""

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
RATE = 3 * WIDTH  # -1 / tau
GAIN = 4 * WIDTH  # -beta / tau
LEFT = 5 * WIDTH  # steps to take in this chunk
COUNT = 6 * WIDTH  # steps in the window
WINDOW = 7 * WIDTH  # m

# unit_sums, over the window
SUM = 0
SQUARES = WIDTH
PRODUCTS = 2 * WIDTH  # synapse: of source and target
NEW = 2 * WIDTH  # head: the value that enters
OLD = 3 * WIDTH  # head: the value that leaves
