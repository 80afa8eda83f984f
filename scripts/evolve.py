from neuroevo.cli.evolve import main

if __name__ == "__main__":
    main()
