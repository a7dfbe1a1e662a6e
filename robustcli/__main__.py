"""`python -m robustcli` is `robust-boost`."""

from robustcli.cli import main

if __name__ == "__main__":
    main()
