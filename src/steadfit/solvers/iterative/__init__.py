"""The solvers that users watch: gradient descent, SGD and grid search, which share one driver."""
