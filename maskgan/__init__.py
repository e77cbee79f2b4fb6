"""Conditional MaskGAN: label-aware in-filling. The Python interface is `maskgan.api`."""
