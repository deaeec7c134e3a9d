"""Results and advice in words, the same in the terminal, in a notebook and on the page."""
