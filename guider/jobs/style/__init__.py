"""Style transfer. Its settings and data import no TensorFlow."""
