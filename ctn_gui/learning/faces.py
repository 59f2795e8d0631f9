"""Drawn faces, since the training photographs show few. They have glints that are not dust."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from ctn_gui.core.data.pixels import Floats, to_unit
from ctn_gui.learning.filters import blur, log_uniform, mottled
from ctn_gui.learning.photographs import Rng

_OVERSAMPLING = 2
_ACROSS = np.linspace(-1, 1, 15)
_ARCH = 1 - _ACROSS**2


class _Painter:
    """Paints soft shapes in a face's own coordinates, in which the eyes are at x = ±0.5, y = 0."""

    def __init__(self, background: Floats, rng: Rng) -> None:
        self.picture, self._size = background.copy(), _OVERSAMPLING * len(background)
        self._scale = _OVERSAMPLING * log_uniform(18, 150, rng)
        tilt = rng.normal(0, 0.2)
        self._turn = np.array([[np.cos(tilt), np.sin(tilt)], [-np.sin(tilt), np.cos(tilt)]])
        subject = np.array([(-0.5, 0), (0.5, 0), (0, 0.3), (0, 1.05)][rng.integers(4)])
        self._origin = self._size * rng.uniform(0.25, 0.75, 2) - self._scale * subject @ self._turn

    def shape(self, x: np.ndarray, y: np.ndarray, softness: float) -> Floats:
        """Return how much of each pixel a polygon covers, H × W × 1."""
        canvas = Image.new("L", (self._size, self._size))
        corners = self._origin + self._scale * np.stack([x, y], axis=1) @ self._turn
        ImageDraw.Draw(canvas).polygon(corners.ravel().tolist(), 255)
        radius = softness * self._scale / _OVERSAMPLING
        soft = canvas.reduce(_OVERSAMPLING).filter(ImageFilter.GaussianBlur(radius))
        return to_unit(np.asarray(soft)[..., None])

    def oval(self, x: float, y: float, across: float, down: float, softness: float) -> Floats:
        """Return the cover of an ellipse with this centre and these radii."""
        angles = np.linspace(0, 2 * np.pi, 20)
        return self.shape(x + across * np.cos(angles), y + down * np.sin(angles), softness)

    def band(self, x: np.ndarray, top: np.ndarray, bottom: np.ndarray, softness: float) -> Floats:
        """Return the cover of the area between two curves."""
        return self.shape(np.r_[x, x[::-1]], np.r_[top, bottom[::-1]], softness)

    def paint(self, cover: Floats, colour: np.ndarray | float) -> None:
        """Lay a colour over the picture."""
        self.picture += cover * (np.asarray(colour, np.float32) - self.picture)


def with_a_face(background: Floats, rng: Rng) -> Floats:
    """Draw a face over a square colour crop, so that an eye or the mouth is in view."""
    painter, side = _Painter(background, rng), len(background)
    skin = rng.uniform(0.35, 0.95) * np.array([1, rng.uniform(0.7, 0.9), rng.uniform(0.55, 0.8)])
    painter.paint(painter.oval(0, 0.3, 1.15, 1.6, 0.02), skin)
    _draw_eyes(painter, skin, rng)
    for x in (-0.14, 0.14):
        painter.paint(0.7 * painter.oval(x, 0.68, 0.07, 0.035, 0.02), 0.3 * skin)
    painter.paint(rng.uniform(0, 0.5) * painter.oval(0.02, 0.52, 0.05, 0.06, 0.03), 1.0)
    _draw_mouth(painter, skin, rng)
    # The photograph's own detail stands in for pores, wrinkles and strands of hair.
    detail = (background - blur(background, 2)).mean(axis=2, keepdims=True)
    face = painter.picture * mottled(side, rng.uniform(6, 30), rng.uniform(0.1, 0.5), rng)
    return (blur(face, rng.uniform(0.2, 0.8)) + rng.uniform(0, 0.35) * detail).clip(0, 1)


def _draw_eyes(painter: _Painter, skin: np.ndarray, rng: Rng) -> None:
    """Paint two eyes with their brows, and the same glints in both."""
    opening, gaze, radius = rng.uniform(0.05, 0.11), rng.normal(0, 0.04), rng.uniform(0.08, 0.105)
    iris, hair = rng.uniform(0.03, 0.45) * rng.uniform(0.6, 1, 3), skin * rng.uniform(0.05, 0.5)
    white = np.minimum(1, (skin + skin.max()) / 2 * rng.uniform(0.75, 1.35))
    socket, lashes, brow = rng.uniform(0.1, 0.6), rng.uniform(0.01, 0.04), rng.uniform(0.03, 0.09)
    glints = [
        (*rng.normal((0, -0.02), 0.025), *rng.uniform(0.01, 0.028, 2), rng.uniform(0.6, 1))
        for _ in range(rng.integers(1, 3))
    ]
    for middle in (-0.5, 0.5):
        x, lid = middle + 0.23 * _ACROSS, -opening * _ARCH
        painter.paint(socket * painter.oval(middle, -0.04, 0.3, 0.17, 0.06), 0.4 * skin)
        eye = painter.band(x, lid, 0.6 * opening * _ARCH, 0.008)
        painter.paint(eye, white)
        painter.paint(eye * painter.oval(middle + gaze, -0.015, radius, radius, 0.006), iris)
        painter.paint(eye * painter.oval(middle + gaze, -0.015, 0.04, 0.04, 0.006), 0.02)
        painter.paint(painter.band(x, lid - lashes, lid + 0.005, 0.008), 0.4 * hair)
        arch = -0.22 - 0.07 * _ARCH
        painter.paint(painter.band(middle + 0.32 * _ACROSS, arch - brow, arch, 0.02), hair)
        for across, down, width, height, light in glints:
            painter.paint(painter.oval(middle + gaze + across, down, width, height, 0.003), light)


def _draw_mouth(painter: _Painter, skin: np.ndarray, rng: Rng) -> None:
    """Paint lips with a shine, closed or open on teeth."""
    x = rng.uniform(0.32, 0.48) * _ACROSS
    top = 1.05 + rng.uniform(-0.02, 0.07) * _ARCH
    gap = rng.uniform(0.03, 0.12) if rng.random() < 0.45 else 0.012
    bottom, fullness = top + gap * _ARCH, rng.uniform(0.06, 0.16)
    red = skin * rng.uniform(0.5, 0.95) * np.array([1, 1, 1.1]) * rng.uniform((1, 0.3, 0.3), 1)
    painter.paint(painter.band(x, top - 0.7 * fullness * _ARCH, top, 0.012), 0.8 * red)
    painter.paint(painter.band(x, top, bottom + fullness * _ARCH, 0.012), red)
    painter.paint(painter.band(x, top - 0.004, bottom + 0.004, 0.005), 0.2 * red)
    if gap > 0.03:
        teeth = painter.band(0.7 * x, top + 0.012, top + 0.012 + 0.6 * gap * _ARCH, 0.006)
        painter.paint(teeth, rng.uniform(0.6, 0.95))
    height = bottom.max() + 0.4 * fullness
    shine = painter.oval(rng.normal(0, 0.06), height, rng.uniform(0.04, 0.17), 0.018, 0.008)
    shine *= mottled(len(shine), rng.uniform(0.6, 2), rng.random(), rng)
    painter.paint(rng.uniform(0.2, 1) * shine, 1.0)
