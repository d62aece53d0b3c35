"""LiveCodeBench's contest problems, and any file in their layout."""
