"""The public functions and their result classes: signatures and docstrings, but no algorithms.

A function passes its arguments by name to its `build_..._config`, which refuses an unknown one.
Only the resulting `JobConfig` goes to the layers below.
"""
