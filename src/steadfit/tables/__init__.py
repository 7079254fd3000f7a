"""Files and frames to typed columns, by the same steps whether they fit in memory or not.

    opening, text, formats, frames   a Table, read as Chunks of raw columns
    layout, asides, sums, headings   the header, and the rows that are not data
    cells, spelling, survey          what the cells of a column could mean, summed over chunks
    plan                             which columns are used, and as what
    part, tally                      a chunk's usable rows as numbers, and what was left out
    learn                            the driver

`batch`, `column`, `forked`, `names`, `options` and `places` load without Polars.
"""
