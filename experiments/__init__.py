"""Experiments that compare several runs. Start them with run_experiments.sh."""
