"""Reads an answer's tokens through a model, to see what the model makes of them."""
