# To resume, run the same command with hydra.run.dir=<the interrupted run's folder>.
_target_: neuroevo.bench.visual.VisualSuite

search: default         # or thesis; the suite sets its generations and parameter_mutation
runs: 10
generations: 200
noise_levels: [1, 2, 3, 4, 5]
noise_runs: 2           # at each level, both with and without parameter mutation
noise_generations: 40
noise_population: 50    # with noise, every network runs the full simulation
seed: 0
device: auto
quick: false            # one tiny search of each kind: it shows that the suite runs
