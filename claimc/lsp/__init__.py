"""The language server. It reads specs and their data, and never a target or any other Python."""
