# Skin segmentation. Classes: 1 skin, 2 other pixels.
_target_: neuroevo.tasks.uci_tasks.UCITask
data_set: skin
normal: [2]
