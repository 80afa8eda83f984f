defaults:
  - suite: ???
  - _self_
