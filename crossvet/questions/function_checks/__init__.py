"""Questions that ask for a function, and check what it returns."""
