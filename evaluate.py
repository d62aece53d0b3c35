#!/usr/bin/env python3
"""The same as `crossvet evaluate`."""

from crossvet.launch import launch

if __name__ == "__main__":
    launch("evaluate")
