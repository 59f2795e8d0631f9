"""Rendering a matplotlib figure to the bytes of a file."""

import io
import threading
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FIGURE_FORMATS = ("png", "svg", "pdf")
# Matplotlib takes the kind of font only from its global settings.
_settings = threading.Lock()


def figure_bytes(figure: "Figure", kind: str, **options: Any) -> bytes:
    """Return a figure as a "png", "svg" or "pdf" file. In SVG and PDF, text stays text.

    `options` go to matplotlib's `savefig`.
    """
    # These are slow to import. The backends are named so that a bundle holds them.
    from matplotlib import rc_context
    from matplotlib.backends import backend_agg, backend_pdf, backend_svg  # noqa: F401

    content = io.BytesIO()
    with _settings, rc_context({"svg.fonttype": "none", "pdf.fonttype": 42}):
        figure.savefig(content, format=kind, **options)
    return content.getvalue()
