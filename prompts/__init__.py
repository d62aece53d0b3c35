"""The bundled prompt templates."""
