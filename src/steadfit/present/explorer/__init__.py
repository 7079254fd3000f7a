"""A live page for watching an optimiser work. Only `lab` computes, and only the others need Bokeh."""
