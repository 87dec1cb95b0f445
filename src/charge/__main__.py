"""`python -m charge`."""

from charge.cli.main import main

if __name__ == "__main__":
    main()
