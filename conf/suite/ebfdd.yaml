# To resume, run the same command with hydra.run.dir=<the interrupted run's folder>.
_target_: neuroevo.bench.ebfdd.EBFDDSuite

# uci: the seven methods. cases: poor start, many noise columns, drift. speed: time and memory.
parts: [uci, cases, speed]
data_sets: [faults, segmentation, page_blocks, landsat, waveform, magic, spambase, skin]
rounds: 10
# For every method, at most this many each of training, normal test and novel test rows.
max_rows: 5000
# One round of 300 rows with one setting a method, and no timings: it shows that the suite runs.
quick: false
