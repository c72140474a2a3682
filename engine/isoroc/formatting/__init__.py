"""Text and HTML formatting of plain values, for use by any layer. It contains no statistics."""
