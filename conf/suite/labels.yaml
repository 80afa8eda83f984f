# To resume, run the same command with hydra.run.dir=<the interrupted run's folder>.
_target_: neuroevo.bench.labels.LabelsSuite

# rivals: classifiers and random search on the same views. counts: 0 to 10 incidents, and counts.png.
# rough: late, wide or partial labels. other_kinds: generated faults that it was not taught.
# replay: a verdict after each alarm. ecg, records: ten labelled beats or rows. cost: `learn` on 100,000 rows.
parts: [rivals, counts, rough, other_kinds, replay, ecg, records, cost]
seeds: 1
effort: 1.0
most_files: null        # of each collection, for a quick look
