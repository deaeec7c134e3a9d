"""Putting a trained model to use: its outputs for new data, streamed to a file."""
