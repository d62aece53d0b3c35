"""The sandbox that runs untrusted programs. It knows nothing of suites or scores."""
