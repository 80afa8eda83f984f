_target_: neuroevo.tasks.records.Biomed
