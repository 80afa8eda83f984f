# MAGIC gamma telescope. Classes: 1 gamma, 2 hadron.
_target_: neuroevo.tasks.uci_tasks.UCITask
data_set: magic
normal: [1]
