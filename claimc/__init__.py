"""A compiler for AI security tests."""
