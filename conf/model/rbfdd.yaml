defaults:
  - ebfdd
  - _self_

network: rbfdd
