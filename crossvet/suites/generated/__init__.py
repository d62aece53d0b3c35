"""The suite `generated`, whose questions are drawn from a seed. docs/generated.md describes it."""
