#!/usr/bin/env python3
"""The same as `crossvet compare`."""

from crossvet.launch import launch

if __name__ == "__main__":
    launch("compare")
