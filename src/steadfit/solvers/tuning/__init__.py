"""Choosing a penalty's strength by cross-validation.

folds.py      which rows are held out together
dealing.py    folds and samples that do not depend on the order of the rows
from_sums.py  the fits to all rows and to each fold's training rows, under MSE
from_rows.py  the same under any loss, and for wide rows
search.py     which strengths to try, and the best of them
path.py       what is kept of that
unfactored.py the Problem behind a lasso or a very wide ridge, and its held-out residuals
"""
