"""Checks a spec and writes it as a Python module."""
