_target_: neuroevo.bench.growth.GrowthSuite

# Each task, and the generations that it gets. 0 leaves it out.
tasks: {mackey_glass: 150, ecg: 30, visual: 100}
runs: 3
