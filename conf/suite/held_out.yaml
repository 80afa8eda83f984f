# To resume, run the same command with hydra.run.dir=<the interrupted run's folder>.
_target_: neuroevo.bench.held_out.HeldOutSuite

tasks: [mackey_glass, drift, ecg_201, ecg_119, ecg_100, biomed, breast_cancer]
seeds: 5                # each is `evolve seed=N`, the same with search.plastic=false, and the classifiers on its split
generations: 150
device: auto
