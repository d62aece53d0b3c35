"""Python. The sandbox imports this package, so it imports nothing itself."""
