"""The colours of every picture."""

# Told apart with any colour vision.
COLOURS = ("#1f4fd4", "#e69f00", "#009e73", "#a23b9c", "#56b4e9", "#7a4a1e", "#222222")
BLUE, RED, GOLD = COLOURS[0], "#dc2020", "#ffd23f"
DOTS, RINGS, MUTED, FAINT = "#66758a", "#7f9cc0", "#5c6370", "#e6e8ec"
