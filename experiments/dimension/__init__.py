"""The reference manifolds of the calibrated estimator, and the study of its accuracy."""
