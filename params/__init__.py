"""The bundled params files."""
