_target_: neuroevo.bench.speed.SpeedSuite

# Also: race, which takes minutes, and memory, which runs fitness over the whole ECG record and needs that record.
parts: [evaluation, general, breeding, scaling, commands, everyday, code]
networks: 5000  # the large population; the study has one run for each 50
repeats: 5
device: auto
baseline: null  # a checkout of another version, which the part race then times beside this one
