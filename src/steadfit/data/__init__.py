"""From what users pass to Rows and an Encoding.

dataset.py, base.py            `as_dataset`, the one way in, and the Dataset that it returns
inputs, keywords, pairing      checks of arrays, of options and of indexes
query.py                       what was asked: roles, features or a formula, and options
plain.py                       the short way for frames of plain numbers
values.py                      rows before terms are built, and the building
loading.py                     the steps from any table to Rows
store.py, local.py, cluster/   where those rows are kept: in memory, streamed, or on Dask
encoding.py                    a table's terms, applied to training rows and to new ones
"""
