"""Learning from a teacher's guesses, as far as the answers bear them out."""
