"""Conditional MaskGAN: label-aware in-filling. The Python interface is `maskgan.api`."""

from guider.startup import guard_command

guard_command()
