"""What each job trains: its stages and losses, in the paper's order."""
