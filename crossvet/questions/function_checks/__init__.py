"""The usual kind of question in a YAML suite: a function, and weighted checks of what it returns."""
