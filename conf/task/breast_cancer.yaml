_target_: neuroevo.tasks.records.BreastCancer
