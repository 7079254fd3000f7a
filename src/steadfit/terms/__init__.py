"""What a Field becomes in X. A term learns its state from training rows, and is saved as its attributes.

number.py     the values as they are
category.py   a 0/1 column for each level but the baseline
powers.py     a polynomial, built about a centre
"""

from steadfit.terms.base import Term
from steadfit.terms.category import Category
from steadfit.terms.number import Number
from steadfit.terms.powers import Powers

__all__ = ["AnyTerm", "Category", "Number", "Powers", "Term"]

AnyTerm = Number | Category | Powers  # a saved model may hold these
