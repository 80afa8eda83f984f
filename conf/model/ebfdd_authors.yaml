# The recipe of Bazargani and Mac Namee.
defaults:
  - ebfdd
  - _self_

kernels: 5
scaling: range
start: radius

relative: false
size_penalty: 0.1
weight_penalty: 0.01

optimiser: sgd
learning_rate: 0.01
weight_decay: 0.0
batch_size: 32
steps: 0
epochs: 20
