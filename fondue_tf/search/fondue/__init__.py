"""The methods that compare two intrinsic dimensions, or count latents, as FONDUE does."""
