# Whatever the search's settings, this task's networks are linear, have no bias and use the product rule.
_target_: neuroevo.tasks.visual.Visual

noise: 0.0    # the standard deviation added to each pixel while a network adapts
sketch: true  # without noise, rank networks on a 25 times shorter simulation; champions always face the full one
