"""The benchmarks. Each is a function from a `Bench` to the lines of the report."""
