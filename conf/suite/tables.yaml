# Needs PyOD. To resume, run the same command with hydra.run.dir=<the interrupted run's folder>.
_target_: neuroevo.bench.tables.TablesSuite

# Each seed is another half of the normal rows to train on.
seeds: 5
