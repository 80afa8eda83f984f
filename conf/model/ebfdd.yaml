# docs/ebfdd.md explains each setting.
_target_: neuroevo.evolve.train.ModelSettings
network: ebfdd

kernels: 48
scaling: standard
start: shrunk
pooling: 0.1
shrinkage: 0.35
spread: 1.0

relative: true
size_penalty: 1.0
weight_penalty: 1.0

optimiser: adamw
learning_rate: 0.001
weight_decay: 10.0
batch_size: 64
steps: 50
epochs: 0
