# Two features, so the run also draws the kernels and the decision boundary.
_target_: neuroevo.tasks.uci_tasks.ArcTask
rows: 1500
noise: 0.06
