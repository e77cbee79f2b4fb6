"""Outputs, tokenising and splitting text. Nothing here imports TensorFlow."""
