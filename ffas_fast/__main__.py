"""`python -m ffas_fast` is the `ffas` command."""

from ffas_fast.cli import main

if __name__ == "__main__":
    main()
