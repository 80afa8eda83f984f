_target_: neuroevo.tasks.hard_disk.HardDisk

test_series: 20  # series that nothing else sees
