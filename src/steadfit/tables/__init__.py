"""Files and frames to typed columns, by the same steps whether they fit in memory or not.

    sources/                 a Table from each format, read as Chunks of raw columns
    text/                    the encoding, the separator, the header, and the lines that are not data
    cells/                   what the cells of a column could mean, summed over chunks
    conventions, plan        how the table is written; which columns are used, and as what Fields
    levels, screening        the levels of a category; identifiers and placeholders among numbers
    parsing, tally, totals   a chunk's usable rows as a TypedChunk; what was left out; rows that sum up others
    options, request, roles  the keywords; the columns asked for; those with a job other than as a feature
    notes                    what the user is told of all this
    learn, new_rows          the drivers, for fitting and for predicting

`field`, `kinds`, `names`, `options`, `places`, `request`, `roles` and `screening` load without Polars.
"""
