"""Grades go in, and scores, intervals and verdicts come out."""
