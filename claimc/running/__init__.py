"""What `claimc run` does: plan, run, store and show."""
