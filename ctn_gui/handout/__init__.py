"""This package plays a lesson without the window, and writes it as one web page.

The page only replays. Every picture, curve and number in it was made here, and its script does no
more than choose which of them is in view.
"""

SUFFIXES = (".html", ".htm")
