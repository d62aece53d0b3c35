"""The bundled runtimes, one file for each engine."""
