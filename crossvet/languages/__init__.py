"""For each language: reading its code out of text, and running it inside the sandbox."""
