"""The vocabulary of tasks, targets and optimizers. It imports nothing heavy."""
