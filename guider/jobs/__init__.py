"""Each job has a folder, and a line in `table.py`."""
