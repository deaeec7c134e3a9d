"""Algorithm 1 over a callable, the methods built on it, and `diagnose`.

Nothing is imported here, since `diagnose` and `search_with` needn't wait for Keras.
"""
