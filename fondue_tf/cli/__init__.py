"""The `fondue` command: arguments and printing."""
