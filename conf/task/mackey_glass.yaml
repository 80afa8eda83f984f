_target_: neuroevo.tasks.mackey_glass.MackeyGlass

evolve_series: 128        # short series with 32 events each, for fitness
series_per_generation: 8
validation_series: 8      # full series, which pick the champion and its threshold
test_series: 20           # full series that nothing else sees
