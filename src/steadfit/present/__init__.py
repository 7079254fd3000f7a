"""Results as text, plots, reports and the explorer."""
