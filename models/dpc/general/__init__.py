"""Any network, a step and a neuron at a time: for closed loops, single rows and gradients.

``wiring`` lays networks out, ``kernel`` steps them, and ``gradients`` goes back through the steps.
"""
