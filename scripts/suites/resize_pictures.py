"""8-bit images with the content of a picture, on which the slips of an integer pipeline are plain.

Weights that sum to a little under 1 darken a bright flat area, a cubic overshoot passes the type's range at a hard
edge, and a missing rounding term shows as a bias over gradients and texture. Uniform noise has none of the first two.
"""

from scripts.suites.builders import Suite, fractions


def picture(suite: Suite, width: int) -> dict:
    """Data for a uint8 image of this width, in either layout.

    It cycles through a line that is one pixel short of a row, so the line's parts become slanting bands.
    """
    line = []
    length = width - 1
    for index, noise in enumerate(fractions(f"picture {width}", length)):
        band, along = divmod(8 * index / length, 1)
        white, black, grey = 255, 0, 100
        rising, falling = 255 * along, 250 - 30 * along
        bright_texture, dark_texture, stripes = 200 + 56 * noise, 128 * noise, 255 * (index // 6 % 2)
        line.append(int([white, black, bright_texture, rising, grey, stripes, dark_texture, falling][int(band)]))
    return suite.shared(f"picture_{width}", line)
