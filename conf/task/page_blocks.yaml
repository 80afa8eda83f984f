# Page blocks. Classes 1-5, as labelled in the file.
_target_: neuroevo.tasks.uci_tasks.UCITask
data_set: page_blocks
normal: [1]
