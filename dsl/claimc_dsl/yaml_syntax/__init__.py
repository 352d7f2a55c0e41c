"""The YAML spelling: from characters to a tree with positions, and the keys of a spec."""
