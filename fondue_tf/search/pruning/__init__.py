"""The parts of `prune`: drop latents from one wide model while its held-out loss stays good."""
