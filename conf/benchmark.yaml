defaults:
  - common
  - suite: ???
  - _self_
