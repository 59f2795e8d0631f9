import json
from pathlib import Path

import numpy as np
import pytest

from ctn_gui.core.errors import InputError
from ctn_gui.io.compressed import read_compressed, write_compressed

# Written by the first release, and never to be written again: two 4 × 5 pictures of rank 1.
FORMAT_1 = Path(__file__).parent / "data" / "compressed-format-1.npz"


def altered(tmp_path, arrays=(), **changes):
    with np.load(FORMAT_1) as stored:
        meta = json.loads(stored["meta"].item())
        if "name" in changes:
            meta["pictures"][0]["name"] = changes.pop("name")
        np.savez(
            tmp_path / "a.npz", **{**stored, "meta": json.dumps(meta | changes), **dict(arrays)}
        )
    return tmp_path / "a.npz"


@pytest.mark.parametrize("rewritten", [False, True])
def test_format_1_opens(tmp_path, rewritten):
    compressed = read_compressed(FORMAT_1)
    if rewritten:
        write_compressed(tmp_path / "a.npz", compressed)
        compressed = read_compressed(tmp_path / "a.npz")

    expected = np.einsum("n,h,w,c->nhwc", [1, 2], [1, 2, 3, 4], [1, 2, 3, 4, 5], [1, 2, 3])
    first, second = compressed.members
    assert np.array_equal(compressed.decomposition.to_array(compressed.dtype), expected)
    assert (compressed.kind, compressed.dtype) == ("folder", np.uint8)
    assert (first.name, second.name) == ("één.png", "two.jpg")
    assert (first.picture.icc, first.picture.exif, first.picture.xmp) == (b"icc", b"exif", b"xmp")
    assert (first.picture.dpi, second.picture.dpi) == ((300, 150), None)
    assert np.array_equal(first.picture.alpha, np.arange(20).reshape(4, 5))
    assert (second.picture.icc, second.picture.origin) == (b"icc", {"jpeg_comment": "6869"})


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"version": 99, "format": "new"}, "format 99.*update"),
        ({"type": "other"}, "not made by ctn compress"),
        ({"name": "../escape.png"}, "not a plain file name"),
        ({"name": "/escape.png"}, "not a plain file name"),
        ({"dtype": "object"}, "damaged"),
        ({"cores": 5}, "damaged"),
        ({"shape": [2, 4, 5, 1]}, "damaged"),
        ({"pictures": []}, "damaged"),
        ({"arrays": {"core_1": np.ones((2, 4, 1))}}, "damaged"),
        ({"arrays": {"core_1": np.full((1, 4, 1), np.nan)}}, "damaged"),
        ({"arrays": {"core_1": np.array([{}])}}, "damaged"),
        (
            {"shape": [9999] * 4, "arrays": {f"core_{k}": np.ones((1, 9999, 1)) for k in range(4)}},
            "GB of memory",
        ),
    ],
)
def test_a_wrong_file_is_refused_with_its_cause(tmp_path, changes, words):
    with pytest.raises(InputError, match=words):
        read_compressed(altered(tmp_path, **changes))


def test_a_cut_or_flipped_file_is_refused_or_intact(tmp_path):
    content, path = FORMAT_1.read_bytes(), tmp_path / "a.npz"
    intact, refused = read_compressed(FORMAT_1).decomposition.to_array(), 0
    for place in range(0, len(content), 37):
        flipped = content[:place] + bytes([content[place] ^ 0xFF]) + content[place + 1 :]
        for damaged in (content[:place], flipped):
            path.write_bytes(damaged)
            try:
                assert np.array_equal(read_compressed(path).decomposition.to_array(), intact)
            except InputError:
                refused += 1
    assert refused > len(content) // 37
