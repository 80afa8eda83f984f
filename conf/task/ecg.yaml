_target_: neuroevo.tasks.ecg.ECG

record: 201
lags: [0, 2, 4, 8, 12, 16, 24, 32, 48, 64]  # in samples, at 360 Hz; the thesis's protocol uses only 0
