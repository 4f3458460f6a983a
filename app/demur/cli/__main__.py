"""`python -m demur.cli`, for where the `demur` script is not on the path."""

from demur.cli.main import main

if __name__ == "__main__":  # Worker processes import this module too.
    main()
