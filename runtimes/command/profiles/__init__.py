"""The profiles that the `command` runtime bundles."""
