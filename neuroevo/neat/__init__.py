"""NEAT for DPC networks: genomes as arrays, bred in compiled code."""
