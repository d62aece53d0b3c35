"""Explains why two runs differ."""
