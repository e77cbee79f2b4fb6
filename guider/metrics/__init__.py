"""Text metrics in NumPy. Nothing here imports TensorFlow."""
