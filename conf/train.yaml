defaults:
  - common
  - model: ebfdd
  - task: landsat
  - _self_

seed: 0
device: auto
# Sets the threshold, on a fifth of the training rows that the model is not fitted to.
false_alarm_rate: 0.05
