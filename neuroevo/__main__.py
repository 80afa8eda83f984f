"""``python -m neuroevo`` is the ``neuroevo`` command."""

from neuroevo.cli.main import main

if __name__ == "__main__":
    main()
