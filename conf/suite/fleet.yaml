_target_: neuroevo.bench.fleet.FleetSuite

# Machines of 8 channels to fit, and the rows of each.
fitted: 50
rows: 5000
# Machines for one watch, and the lines from each.
watched: 1000
lines: 100
