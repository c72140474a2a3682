"""The `where` option: analysis and evaluation of an SQL condition."""
