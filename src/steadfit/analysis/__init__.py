"""What is worked out from a fit and its rows: inference, outliers, tuning, comparison."""
