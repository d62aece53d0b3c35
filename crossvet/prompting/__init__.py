"""The prepare stage: templates in, prompts out."""
