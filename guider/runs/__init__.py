"""Settings and run folders. Nothing here imports TensorFlow."""
