"""The interview stage: prompts in, answers out."""
