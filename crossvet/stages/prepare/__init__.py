"""A suite and a template go in, and prompts come out."""
