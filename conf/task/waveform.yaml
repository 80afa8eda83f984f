# Waveform, version 1. Classes 1-3 are the file's labels 0-2.
_target_: neuroevo.tasks.uci_tasks.UCITask
data_set: waveform
normal: [1]
