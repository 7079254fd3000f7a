"""Tables and sentences from plain data, as text, HTML or LaTeX, so that results can print themselves."""
