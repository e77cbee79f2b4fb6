"""Image captioning. Its settings and data import no TensorFlow."""
