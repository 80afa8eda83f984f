# Steel plate faults. Classes 1-7: Pastry, Z_Scratch, K_Scatch, Stains, Dirtiness, Bumps, Other_Faults.
_target_: neuroevo.tasks.uci_tasks.UCITask
data_set: faults
normal: [1]
