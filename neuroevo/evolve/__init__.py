"""What the evolve and train commands do, from settings to a run folder."""
