"""The shipped specs, which `builtin:NAME` names."""
