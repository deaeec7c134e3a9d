"""The distributions of a datum, given the decoder's outputs."""
