"""Files and frames to typed columns. Only `column` and `places` load without Polars."""
