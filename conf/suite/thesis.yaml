# To resume, run the same command with hydra.run.dir=<the interrupted run's folder>.
_target_: neuroevo.bench.thesis.ThesisSuite

# thesis, default: the two searches. rivals: the comparison detectors and controls.
# label_free: NoveltyDetector. options: chapter 6's proposals, on every task but ECG.
parts: [thesis, default, rivals, classifiers, label_free, options]
tasks: [biomed, breast_cancer, iris_setosa, iris_versicolor, iris_virginica, mackey_glass, hard_disk, ecg, ecg_linear]
runs: 100
ecg_runs: 10
generations: 200
fits: 10                # of NoveltyDetector, on each task
option_runs: 10
option_generations: 50
seed: 0
device: auto
quick: false            # two runs of three generations: it shows that the suite runs
