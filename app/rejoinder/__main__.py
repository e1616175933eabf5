"""`python -m rejoinder`."""

from rejoinder.cli.main import main

main()
