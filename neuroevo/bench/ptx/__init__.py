"""Compiling the CUDA kernel without a card, to read its registers and spills."""
