"""Searches that can be watched: descent.py, sgd.py and grid.py. Each gives driver.py a rule for its steps.

coordinates.py  the axes that a search moves along; product.py keeps them cheap for many levels
landscape.py    the loss and its gradient at a point; lasso.py adds an L1 penalty
steps.py        the rules of descent, and zoom.py that of a grid
surface.py      the loss at every point of a grid, with the help of running_sums.py
"""
