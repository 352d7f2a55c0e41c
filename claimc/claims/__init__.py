"""From the paths on a command line to a claim, and how its tasks fit a target."""
