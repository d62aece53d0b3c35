"""Example plans, found by bare name."""
