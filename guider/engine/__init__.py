"""The TensorFlow machinery that every job shares."""
