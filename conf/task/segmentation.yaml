# Image segmentation. Classes 1-7: brickface, sky, foliage, cement, window, path, grass.
_target_: neuroevo.tasks.uci_tasks.UCITask
data_set: segmentation
normal: [1]
