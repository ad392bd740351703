"""The bundled models, one to a file."""
