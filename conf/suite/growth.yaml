_target_: neuroevo.bench.growth.GrowthSuite

# Each task, and the generations that it gets.
tasks: {mackey_glass: 150, ecg: 30, visual: 100}
runs: 3
