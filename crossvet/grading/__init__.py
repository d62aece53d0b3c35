"""The evaluate stage: answers in, grades out."""
