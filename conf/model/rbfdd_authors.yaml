defaults:
  - ebfdd_authors
  - _self_

network: rbfdd
