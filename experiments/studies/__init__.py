"""The data of `make study`, and its summary."""
