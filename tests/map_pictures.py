"""Check what is drawn in a map's figure that was saved as a PNG."""

import numpy as np
from matplotlib.colors import rgb_to_hsv
from matplotlib.image import imread


def assert_shows_a_map(path):
    """Assert that the picture has many points, spread over the plane, in several colours."""
    image = imread(path)[..., :3]
    left_of_legend = image[:, : int(0.6 * image.shape[1])]
    hue, saturation, brightness = np.moveaxis(rgb_to_hsv(left_of_legend), -1, 0)
    is_point = (saturation > 0.2) & (brightness > 0.2)  # text and background are black, grey and white
    assert is_point.mean() > 0.01, "hardly any points are drawn"

    tiles = [tile for band in np.array_split(is_point, 10) for tile in np.array_split(band, 10, axis=1)]
    assert sum(tile.any() for tile in tiles) >= 15, "the points lie in one spot, or on a line"

    shares_of_hues = np.histogram(hue[is_point], bins=12, range=(0, 1))[0] / is_point.sum()
    assert (shares_of_hues > 0.02).sum() >= 4, "the points are not coloured by their classes"
