"""Checks a spec and writes it as a Python module.

`analysis.analyze` runs the passes, `codegen.generate` writes the module, and `building` loads it.
"""
