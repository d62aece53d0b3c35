"""The commands that test a suite, a runtime or this machine."""
