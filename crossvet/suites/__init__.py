"""Suites of questions: their types, their file formats and finding one by name."""
