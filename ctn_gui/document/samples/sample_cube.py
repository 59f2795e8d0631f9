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
    """Return the simulated scene: 128 × 128 pixels in 48 bands, as uint16 counts."""
    from scipy.ndimage import gaussian_filter  # slow to import

    rng = np.random.default_rng(3)
    y, x = np.mgrid[:_SIDE, :_SIDE] / _SIDE

    def smooth_noise(width: float) -> Values:
        """Return random values of deviation 1, blurred over `width` pixels."""
        values = gaussian_filter(rng.standard_normal((_SIDE, _SIDE)), width, mode="wrap")
        return values / values.std()

    # Distance along a tilted grid gives the fields straight borders.
    down, across = y + 0.2 * x, x - 0.2 * y
    seeds = rng.uniform((0, -0.2), (1.2, 1), (_FIELDS, 2))
    apart = np.maximum(abs(down[..., None] - seeds[:, 0]), abs(across[..., None] - seeds[:, 1]))
    field = apart.argmin(axis=2)

    def random_per_field(low: float, high: float) -> Values:
        """Return a map in which each field has one random value from `low` to `high`."""
        return rng.uniform(low, high, _FIELDS)[field]

    heading = random_per_field(0, np.pi)
    furrows = np.sin((x * np.cos(heading) + y * np.sin(heading)) * random_per_field(110, 220))
    cover = (
        random_per_field(-0.3, 1.3) + 0.1 * smooth_noise(3) + random_per_field(0, 0.15) * furrows
    )
    crop = _leaf_spectra(
        random_per_field(0.15, 1) + 0.05 * smooth_noise(2), random_per_field(700, 725)
    )
    ground = (
        _soil_spectra(random_per_field(0, 1))
        * (random_per_field(0.7, 1.2) + 0.05 * smooth_noise(1.5))[..., None]
    )
    scene = _mix(ground, crop, cover)
    scene = _mix(
        scene, 0.75 * _leaf_spectra(np.array(1.1), np.array(722.0)), 3 * (smooth_noise(1.6) - 1.7)
    )
    river = abs(y - 0.7 - 0.12 * np.sin(7 * x) + 0.2 * x) * _SIDE
    scene = _mix(scene, 0.012 + 0.07 * _gaussian_peak(500, 90), 3.5 - river)
    roads = np.minimum(abs(down - 0.33), abs(across - 0.58)) * _SIDE
    scene = _mix(scene, 0.2 + 0.04 * _sigmoid_rise(600, 120), 1.4 - roads)
    scene = scene * (1 + 0.03 * smooth_noise(0.7))[..., None] + rng.normal(
        0, _SENSOR_NOISE, scene.shape
    )
    return Data(
        np.rint(_COUNTS * scene.clip(0, 1)).astype(np.uint16),
        axes=(ROWS, COLUMNS, BANDS),
        labels={BANDS: tuple(f"{each:.0f} nm" for each in _NANOMETRES)},
        origin={"counts": True},
    )


def _leaf_spectra(chlorophyll: Values, red_edge: Values) -> Values:
    """Return the reflectance spectra of leaves, with the bands as a new last axis.

    Chlorophyll absorbs blue and red, and a leaf reflects much beyond the `red_edge`, in nm.
    """
    absorbed = _gaussian_peak(440, 65) + 0.8 * _gaussian_peak(670, 55) + 0.25
    visible = 0.3 * np.exp(-2.2 * chlorophyll[..., None] * absorbed) * _sigmoid_rise(430, 50)
    return visible + (0.48 - visible) * _sigmoid_rise(red_edge[..., None], 11)


def _soil_spectra(iron: Values) -> Values:
    """Return the reflectance spectra of soil, which is redder with more `iron`."""
    return (
        0.08
        + 0.14 * _sigmoid_rise(640, 130)
        + iron[..., None] * (0.1 * _sigmoid_rise(570, 25) - 0.02)
    )


def _mix(below: Values, above: Values, share: Values) -> Values:
    """Return the spectra `below`, covered in each pixel by a `share` of those `above`."""
    return below + (above - below) * share.clip(0, 1)[..., None]


def _gaussian_peak(centre: float, width: float) -> Values:
    """Return a spectrum that is a Gaussian peak of height 1 at `centre` nanometres."""
    return np.exp(-(((_NANOMETRES - centre) / width) ** 2))


def _sigmoid_rise(middle: float | Values, width: float) -> Values:
    """Return a spectrum that rises smoothly from 0 to 1 around `middle` nanometres."""
    return 1 / (1 + np.exp((middle - _NANOMETRES) / width))
