"""One file for each scorer. Each offers a `Scorer`."""
