_target_: neuroevo.tasks.drift.Drift

drift_rows: 1000  # the rows in which the gain between the two sensors moves to a new value
test_series: 20
