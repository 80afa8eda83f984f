# To resume, run the same command with hydra.run.dir=<the interrupted run's folder>.
_target_: neuroevo.bench.series.SeriesSuite

# accuracy: the collections in series/ against three peers; needs stumpy. mackey_glass: without labels.
# skab, stationary: what 1% of false alarms gives. drift: frozen against adapting.
# ablation: each view left out, and evolution put in. held_back: NAB and UCR. scan: no training rows.
# scan_cost: its time and memory. leaderboard: the files in tsb_ad/, by TSB-AD's own rules.
# alarms, turbine: incidents found. budgets, long_runs: false alarms on steady data.
# ecg: three records. speed: time, memory and size; needs river. width: fitting many channels or machines.
parts: [accuracy, mackey_glass, skab, stationary, drift, ablation, held_back, scan, scan_cost, leaderboard, ecg,
        alarms, turbine, budgets, long_runs, speed, width]
seeds: 3
stationary_seeds: 20
effort: 1.0
most_files: null        # of each collection, for a quick look
