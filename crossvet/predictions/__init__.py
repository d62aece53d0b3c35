"""Has a model read given tokens (teacher forcing), for `fidelity`, `audit` and `diff --replay`."""
