# To resume, run the same command with hydra.run.dir=<the interrupted run's folder>.
_target_: neuroevo.bench.series.SeriesSuite

# accuracy: NAB, SKAB and TSB-AD against three peers. mackey_glass: without labels.
# skab, stationary: what 1% of false alarms gives. drift: frozen against adapting.
# ablation: each part turned off. held_back: UCR and ECG. speed: time, memory and size; needs river.
parts: [accuracy, mackey_glass, skab, stationary, drift, ablation, held_back, speed]
seeds: 3
stationary_seeds: 20
effort: 1.0
