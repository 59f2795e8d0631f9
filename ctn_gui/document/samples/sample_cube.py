"""A simulated spectral cube of farmland from above, which is the sample stack.

Each pixel mixes a few materials, as in a real scene. Their spectra are sketches, not measurements.
"""

import numpy as np
from numpy.typing import NDArray

from ctn_gui.core.data.data import BANDS, COLUMNS, ROWS, Data

Values = NDArray[np.float64]

_SIDE, _FIELDS = 128, 46
_NANOMETRES = np.arange(420.0, 900.0, 10)
_COUNTS = 10_000  # for a reflectance of 1
_SENSOR_NOISE = 0.0012


def sample_cube() -> Data:
    from scipy.ndimage import gaussian_filter  # slow to import

    rng = np.random.default_rng(3)
    y, x = np.mgrid[:_SIDE, :_SIDE] / _SIDE

    def mottled(width: float) -> Values:
        values = gaussian_filter(rng.standard_normal((_SIDE, _SIDE)), width, mode="wrap")
        return values / values.std()

    # Distance along a tilted grid gives the fields straight borders.
    down, across = y + 0.2 * x, x - 0.2 * y
    seeds = rng.uniform((0, -0.2), (1.2, 1), (_FIELDS, 2))
    apart = np.maximum(abs(down[..., None] - seeds[:, 0]), abs(across[..., None] - seeds[:, 1]))
    field = apart.argmin(axis=2)

    def by_field(low: float, high: float) -> Values:
        return rng.uniform(low, high, _FIELDS)[field]

    heading = by_field(0, np.pi)
    furrows = np.sin((x * np.cos(heading) + y * np.sin(heading)) * by_field(110, 220))
    cover = by_field(-0.3, 1.3) + 0.1 * mottled(3) + by_field(0, 0.15) * furrows
    crop = _leaves(by_field(0.15, 1) + 0.05 * mottled(2), by_field(700, 725))
    ground = _soil(by_field(0, 1)) * (by_field(0.7, 1.2) + 0.05 * mottled(1.5))[..., None]
    scene = _mixed(ground, crop, cover)
    scene = _mixed(scene, 0.75 * _leaves(np.array(1.1), np.array(722.0)), 3 * (mottled(1.6) - 1.7))
    river = abs(y - 0.7 - 0.12 * np.sin(7 * x) + 0.2 * x) * _SIDE
    scene = _mixed(scene, 0.012 + 0.07 * _peak(500, 90), 3.5 - river)
    roads = np.minimum(abs(down - 0.33), abs(across - 0.58)) * _SIDE
    scene = _mixed(scene, 0.2 + 0.04 * _rise(600, 120), 1.4 - roads)
    scene = scene * (1 + 0.03 * mottled(0.7))[..., None] + rng.normal(0, _SENSOR_NOISE, scene.shape)
    return Data(
        np.rint(_COUNTS * scene.clip(0, 1)).astype(np.uint16),
        axes=(ROWS, COLUMNS, BANDS),
        labels={BANDS: tuple(f"{each:.0f} nm" for each in _NANOMETRES)},
        origin={"counts": True},
    )


def _leaves(chlorophyll: Values, red_edge: Values) -> Values:
    """Chlorophyll absorbs blue and red, and past the red edge a leaf reflects much."""
    absorbed = _peak(440, 65) + 0.8 * _peak(670, 55) + 0.25
    visible = 0.3 * np.exp(-2.2 * chlorophyll[..., None] * absorbed) * _rise(430, 50)
    return visible + (0.48 - visible) * _rise(red_edge[..., None], 11)


def _soil(iron: Values) -> Values:
    return 0.08 + 0.14 * _rise(640, 130) + iron[..., None] * (0.1 * _rise(570, 25) - 0.02)


def _mixed(below: Values, above: Values, share: Values) -> Values:
    return below + (above - below) * share.clip(0, 1)[..., None]


def _peak(centre: float, width: float) -> Values:
    return np.exp(-(((_NANOMETRES - centre) / width) ** 2))


def _rise(middle: float | Values, width: float) -> Values:
    return 1 / (1 + np.exp((middle - _NANOMETRES) / width))
