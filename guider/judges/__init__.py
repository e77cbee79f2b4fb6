"""Models that score other models' text, and take no part in training them."""
