# Statlog Landsat. Classes 1-6, where 6 is the file's label 7.
_target_: neuroevo.tasks.uci_tasks.UCITask
data_set: landsat
normal: [1]
