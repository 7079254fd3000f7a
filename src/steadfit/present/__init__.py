"""Results as text, plots, reports and the explorer."""

import lazy_loader

# So that `sf.plots` loads Matplotlib only when it is used.
__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["plots"])
