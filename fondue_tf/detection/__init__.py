"""Every guess about the data. Guesses are made when a model is trained, never when it is used."""
