"""Stored sessions. The only package that writes to a database."""
