"""The row types, and reading, writing and naming the NDJSON files that hold them."""
