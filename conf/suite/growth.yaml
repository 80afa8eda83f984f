_target_: neuroevo.bench.growth.GrowthSuite

parts: [refinement, plasticity]
# Each task, and the generations that it gets. 0 leaves it out.
tasks: {mackey_glass: 40, visual: 40, ecg: 16}
runs: 1
