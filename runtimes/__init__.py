"""The bundled runtimes, one folder for each engine."""
