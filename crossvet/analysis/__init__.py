"""The compare stage: grades in, tables out."""
