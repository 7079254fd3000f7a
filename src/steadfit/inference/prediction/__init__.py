"""From fitted values to predictions and their intervals.

noise.py                the quantiles of the noise, from left_out.py's errors
pattern.py, scale.py    how it differs from row to row, from sample.py's rows in bins.py's bins
unseen.py               what a new level adds to it
units.py                predictions of a transformed target in its own units
"""
