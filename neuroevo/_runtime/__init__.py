"""Plumbing beneath everything else: compiling, threads, lazy imports and files."""
