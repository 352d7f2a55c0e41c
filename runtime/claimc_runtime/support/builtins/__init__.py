"""The built-in functions. Each module declares its own with `registry.builtin`."""
