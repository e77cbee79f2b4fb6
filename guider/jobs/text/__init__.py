"""Text from noise. Its settings, data and methods' flags import no TensorFlow."""
