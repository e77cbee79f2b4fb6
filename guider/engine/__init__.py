"""The machinery of training, which every job shares."""
