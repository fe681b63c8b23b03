"""Made-up scans of any size, written without NumPy."""

import gzip
import random
import struct
from array import array
from pathlib import Path

Size = tuple[int, int, int]


def nifti_header(size: Size, spacing: float) -> bytes:
    """For int16 voxels on an axis-aligned grid."""
    header = bytearray(352)
    struct.pack_into("<i", header, 0, 348)
    struct.pack_into("<8h", header, 40, 3, *size, 1, 1, 1, 1)
    struct.pack_into("<2h", header, 70, 4, 16)
    struct.pack_into("<4f", header, 76, 1, spacing, spacing, spacing)
    struct.pack_into("<f", header, 108, len(header))
    struct.pack_into("<h", header, 254, 1)
    for axis in range(3):
        struct.pack_into("<f", header, 280 + 20 * axis, spacing)
    header[344:348] = b"n+1\0"
    return bytes(header)


def write_scan(path: Path, size: Size, spacing: float, seed: int) -> None:
    """A noisy ellipsoid in noisy air. The noise keeps files as hard to compress as real ones."""
    rng = random.Random(seed)
    length, rows, planes = size
    pool = 1 << 18
    air, tissue = (
        array("h", (round(rng.gauss(mean, 20)) for _ in range(pool + length)))
        for mean in (-1000, 40)
    )
    radius = rng.uniform(0.35, 0.45)
    path.parent.mkdir(parents=True, exist_ok=True)
    with gzip.open(path, "wb", compresslevel=1) as file:
        file.write(nifti_header(size, spacing))
        for k in range(planes):
            plane = array("h")
            for j in range(rows):
                left = radius**2 - (j / rows - 0.5) ** 2 - (k / planes - 0.5) ** 2
                margin = length // 2 - int(length * max(left, 0) ** 0.5)
                at = rng.randrange(pool)
                row = air[at : at + length]
                row[margin : length - margin] = tissue[at + margin : at + length - margin]
                plane += row
            file.write(plane.tobytes())
