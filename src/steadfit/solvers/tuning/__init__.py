"""Choosing a penalty's strength by cross-validation.

folds.py      which rows are held out together
trials.py     the fits to all rows and to each fold's training rows, at one strength after another
search.py     which strengths to try, and the best of them
path.py       what is kept of that
unfactored.py the Problem behind a lasso or a very wide ridge, and its held-out residuals
"""
