"""A live page for watching an optimiser work. It draws with Bokeh what `analysis.lab` computes."""
