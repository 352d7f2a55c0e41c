"""Coverage-guided fuzzing of every reader. See `python -m fuzz --help`."""
