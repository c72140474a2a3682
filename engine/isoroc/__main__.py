"""The entry point of `python -m isoroc`."""

from isoroc.cli.process import main

main()
