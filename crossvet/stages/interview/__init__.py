"""Prompts go in, and answers come out."""
