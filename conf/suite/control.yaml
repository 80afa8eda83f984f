_target_: neuroevo.bench.control.ControlSuite

problems: [xor, latch, signed_latch, cart_pole, poles]
seeds: 10
generations: 300  # an unsolved run counts with all of them
