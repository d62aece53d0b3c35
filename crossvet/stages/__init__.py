"""The four stages. Each reads the file that the one before it wrote."""
