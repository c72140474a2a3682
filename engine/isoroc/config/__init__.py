"""Options: their types, defaults, validation and flags, and the `JobConfig` that holds them.

This package imports only the standard library, so that `isoroc --help` starts quickly.
"""
