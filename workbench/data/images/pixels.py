"""Turn arrays of pixels into Pillow's images, whatever the order of their axes and the range of their values."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from workbench.errors import InputError
from workbench.slicing import as_numpy

CHANNELS = (1, 3, 4)  # grey, colour, and colour with opacity
WHITES = (255, 4095, 16383, 65535)  # of 8, 12, 14 and 16 bits
MOST_LEVELS = 32  # values that all stay below this, as scikit-learn's digits do, would look black on a scale of 255


class Levels(NamedTuple):
    """The values that stand for black and for white: one of each, or one for each channel."""

    black: Any
    white: Any


def as_pixels(image: Any) -> np.ndarray:
    """Return one image as [height, width, channels]."""
    pixels = as_numpy(image)
    if pixels.dtype.kind not in "biuf" or not pixels.size:
        raise InputError(f"{image!r:.80} in images= is not an image. Give arrays of pixels, paths or Pillow's images.")
    if pixels.ndim == 2:
        return pixels[:, :, None]
    if pixels.ndim == 3:
        first, middle, last = pixels.shape
        if first in CHANNELS and (last not in CHANNELS or middle == last != first):
            return pixels.transpose(1, 2, 0)
        if last in CHANNELS:
            return pixels
    side = round(pixels.size**0.5)
    example = f"{side}, {side}" if side * side == pixels.size else "height, width"
    raise InputError(
        f"An image in images= has the shape {pixels.shape}. It needs a height and a width, and may have 1, 3 or 4 "
        f"channels before or after them, as from images.reshape(-1, {example})."
    )


def levels_of(images: Iterable[np.ndarray]) -> Levels:
    """Find one range for all these images, so that a dark one stays darker than a bright one."""
    lows, highs = np.full(3, np.inf), np.full(3, -np.inf)
    for pixels in images:
        colors = np.ascontiguousarray(pixels[:, :, :3].transpose(2, 0, 1), np.float32)  # quicker to reduce this way
        is_finite = np.isfinite(colors)
        where = True if is_finite.all() else is_finite
        lows = np.minimum(lows, colors.min((1, 2), initial=np.inf, where=where))
        highs = np.maximum(highs, colors.max((1, 2), initial=-np.inf, where=where))
    low, high = lows.min(), highs.max()
    if -1 <= low < -0.5 and high <= 1:
        return Levels(-1, 1)
    if low < 0:  # standardized, often channel by channel
        return Levels(lows, highs) if (lows < 0).all() and (highs > 0).all() else Levels(low, max(high, 0))
    if high <= MOST_LEVELS or 256 <= high < 1024:  # either would be dark on the next of the usual scales
        return Levels(0, max(1, high))
    return Levels(0, next((white for white in WHITES if high < white + 1), high))


def as_image(pixels: np.ndarray, levels: Levels) -> Image.Image:
    """Return an image of 8 bits. A value that is not a number becomes black."""
    values = pixels[:, :, :3].astype(np.float32)
    scaled = (values - np.float32(levels.black)) * np.float32(255 / np.subtract(levels.white, levels.black))
    if pixels.shape[2] == 1:
        scaled = scaled[:, :, 0]
    elif pixels.shape[2] == 4:
        opacity = pixels[:, :, 3:].astype(np.float32)
        scaled = np.concatenate([scaled, opacity * (255 / max(1, opacity.max(), np.max(levels.white)))], axis=2)
    return Image.fromarray((np.fmin(np.fmax(scaled, 0), 255) + 0.5).astype(np.uint8))
