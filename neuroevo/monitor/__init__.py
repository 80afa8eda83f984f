"""The work of the commands that fit and score users' data."""
