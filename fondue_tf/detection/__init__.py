"""Every guess about data. They are made when a model is, and never when it is used."""
