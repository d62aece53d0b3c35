"""What a params file means: its keys, the ledger, stops and seeds."""
