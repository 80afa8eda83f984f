_target_: neuroevo.tasks.records.Iris

normal: setosa
