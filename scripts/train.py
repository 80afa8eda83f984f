# Tab completion works only for a script that holds the words @hydra.main.
from neuroevo.cli.main import run

if __name__ == "__main__":
    run("train")
