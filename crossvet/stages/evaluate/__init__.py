"""Answers go in, and grades come out."""
