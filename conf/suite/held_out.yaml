# To resume, run the same command with hydra.run.dir=<the interrupted run's folder>.
_target_: neuroevo.bench.held_out.HeldOutSuite

tasks: [mackey_glass, ecg_201, ecg_119, biomed, breast_cancer]
seeds: 5                # each is `evolve seed=N`, and the classifiers on its split
generations: 150
device: auto
