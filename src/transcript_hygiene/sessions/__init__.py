"""Stored sessions and the files they come from. The only package with SQL."""
