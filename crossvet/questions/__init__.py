"""The kinds of question. Each kind grades its own answers."""
