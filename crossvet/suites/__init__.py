"""Suites: finding one, and a loader for each file format."""
