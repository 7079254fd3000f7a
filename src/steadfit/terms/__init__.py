"""What a table's columns become in X. A term learns its state from training rows, and is saved as data.

From text to terms:
syntax.py       the text of a formula as a tree
words.py        the functions that it may name
algebra.py      R's algebra of terms
building.py     those as Terms on a table's Fields
formula.py      all of that, in two steps: before and after the table is read
learning.py     their state, from the training rows
term_list.py    making and changing a model's terms; columns.py sets them side by side
reasons.py      the new rows that they cannot take; ranges.py has those that lie far out

What a term is made from:
variable.py     a column, or arithmetic.py on some, with its blanks filled
transform.py    the same for the target

The terms:
number.py       the values as they are, and the indicator of blanks
category.py     a 0/1 column for each level but the baseline
powers.py       raw powers, built about a centre
polynomial.py   orthonormal polynomials
product.py      interactions
curves/         s() and yearly()
"""

from steadfit.terms.base import Term
from steadfit.terms.category import Category
from steadfit.terms.curves import Curve, Shrunk
from steadfit.terms.number import Blank, Number
from steadfit.terms.polynomial import Polynomial
from steadfit.terms.powers import Powers
from steadfit.terms.product import Product
from steadfit.terms.variable import Variable

__all__ = [
    "AnyTerm",
    "Blank",
    "Category",
    "Curve",
    "Number",
    "Polynomial",
    "Powers",
    "Product",
    "Shrunk",
    "Term",
    "Variable",
]

# A saved model may hold these.
AnyTerm = Number | Category | Powers | Polynomial | Product | Blank | Curve | Shrunk
