"""Draw a map with matplotlib, with the colours, titles and marks that it has on the screen.

A `Shown` is one frame of a map: its points, their 2-D `places`, its clusters' `titles`, and the `pins` that mark
chosen points. A `Scene` assigns the colours, so that they can match those of a live map.
Ink and paper follow matplotlib's style, so `plt.style.context("dark_background")` gives a dark map.
"""

from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, to_rgb, to_rgba_array
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from matplotlib.textpath import text_to_path

from workbench.maps.shown import Shown
from workbench.maps.wording import shorten
from workbench.store.files import Json
from workbench.units import counted
from workbench_widgets.core.colors import CATEGORIES, LEVELS, Coloring
from workbench_widgets.core.figures import Picture
from workbench_widgets.map.lettering import ADVICE, MISSING, Lettering, wrapped
from workbench_widgets.map.placing import Room
from workbench_widgets.map.scene import Scene
from workbench_widgets.map.titling import Titling, drawn_rows

MOST_IN_A_SNAPSHOT = 50_000  # points in the picture that a saved notebook keeps
LONGEST_LABEL = 24  # characters
LEGEND_ROWS = 20
ADDED = "#e0301e"
# Lengths are in printer's points.
AREA_PER_TITLE = 13_000
MARGINS = np.array([64, 30])  # for titles, beside and above the cloud
MOST_STRETCH = 1.4  # a wide picture widens the cloud by up to this
GLOW_CELL, GLOW_REACHES = 2, (3, 10)


def map_figure(shown: Shown, column: str | None, scene: Scene, most: int | None = None) -> Picture:
    figure = Picture(10.5, 7)
    draw_map(figure.add_subplot(), shown, column, scene, most)
    return figure


def draw_map(axes: Axes, shown: Shown, column: str | None, scene: Scene, most: int | None = None) -> None:
    """Draw a frame, coloured by a column. With `most`, only a sample of that many points is drawn."""
    coloring = scene.coloring(shown, column) if column else None
    titling, lettering = Titling(shown), Lettering()
    titles = [title for title in titling.titles(column, coloring) if not title["level"]]
    drawn = drawn_rows(shown)
    rows = np.random.default_rng(0).permutation(drawn[drawn < len(shown.places) - shown.added])[:most]
    colors = to_rgba_array([CATEGORIES[0]]).repeat(len(rows), axis=0)
    if coloring:
        rows = rows[np.argsort(coloring.codes[rows] < coloring.absent, kind="stable")]  # those with no value go behind
        colors = to_rgba_array(coloring.palette)[coloring.codes[rows]]
    places = shown.places[rows]
    dots = axes.scatter(places[:, 0], places[:, 1], c=colors, linewidths=0, rasterized=True)
    axes.set_axis_off()
    caption = lettering(shown.caption)
    axes.set_title(caption, fontsize=10, family=lettering.families, alpha=0.75, parse_math=False)
    notes = [shown.trust]
    if column and coloring:
        notes.append(_add_key(axes, coloring, coloring.codes[drawn], column, lettering, titles))
    footer = axes.text(0.5, 0, " ", transform=axes.transAxes, ha="center", va="top", size=8, alpha=0.6, wrap=True)

    marked = np.vstack([np.reshape([(pin["x"], pin["y"]) for pin in shown.pins], (-1, 2)), _added_places(shown)])
    canvas = _Canvas(axes, np.vstack([titling.box, marked]))
    spots = canvas.to_spots(places)
    is_seen = ((spots >= 0) & (spots <= canvas.size)).all(axis=1)
    diameter = float(np.clip(0.15 * np.sqrt(canvas.size.prod()) / max(1, len(rows)) ** 0.38, 0.9, 7))
    dots.set(sizes=[diameter**2], alpha=min(0.85, 0.3 + 0.2 * diameter))
    _add_glow(canvas, spots, colors)
    if shown.added:
        x, y = _added_places(shown).T
        axes.scatter(x, y, s=28, marker="D", c=ADDED, edgecolors=rcParams["text.color"], lw=0.7)
    _write_titles(canvas, Room(canvas.size, spots), shown, titles, lettering)
    if not is_seen.all():
        notes.append(f"Not shown: {counted(int((~is_seen).sum()), 'far point')}")
    text = ". ".join(filter(None, notes))
    footer.set(
        text=f"{text}\n{ADVICE}" if lettering.lacks_characters else text, family=lettering.families, parse_math=False
    )


def _added_places(shown: Shown) -> np.ndarray:
    return shown.places[len(shown.places) - shown.added :]


class _Canvas:
    """Axes that some places fill. A spot is a position on them in printer's points, from the lower left corner."""

    def __init__(self, axes: Axes, places: np.ndarray) -> None:
        figure = axes.get_figure(root=True)
        assert figure
        if engine := figure.get_layout_engine():
            engine.execute(figure)  # so that the size is known
        self.axes = axes
        self.size: np.ndarray = np.array(axes.get_position().size) * figure.get_size_inches() * 72
        extent = np.ptp(places, axis=0)
        room = np.maximum(self.size - 2 * MARGINS, 0.84 * self.size)
        across, up = room / np.maximum(extent, extent.max() / 5 or 1)
        self._scale = np.array([min(across, MOST_STRETCH * up), min(across, up)])
        self._corner = places.min(axis=0) + extent / 2 - self.size / 2 / self._scale
        (left, bottom), (right, top) = self._corner, self.to_places(self.size)
        self.extent = left, right, bottom, top
        axes.set(xlim=(left, right), ylim=(bottom, top))

    def to_spots(self, places: Any) -> np.ndarray:
        return (np.asarray(places) - self._corner) * self._scale

    def to_places(self, spots: np.ndarray) -> np.ndarray:
        return self._corner + spots / self._scale


def _add_glow(canvas: _Canvas, spots: np.ndarray, colors: np.ndarray) -> None:
    """Shade the paper where points crowd, in their mean colour."""
    edges = [np.linspace(0, length, max(2, round(length / GLOW_CELL))) for length in canvas.size]
    sums = np.array([np.histogram2d(spots[:, 0], spots[:, 1], edges, weights=channel)[0] for channel in colors.T])
    if not sums.any():
        return
    for reach in GLOW_REACHES:
        across, up = (np.exp(-0.5 * ((edge[1:, None] - edge[1:]) / reach) ** 2) for edge in edges)
        image = (across @ sums @ up).T  # the sums of red, green and blue, and the density
        density = image[..., 3].copy()
        image = (image / np.maximum(density, 1e-12)[..., None]).clip(0, 1)
        usual = np.average(density, weights=sums[3].T)  # around a point
        image[..., 3] = 0.3 * min(1, len(spots) / 1500) * np.tanh(1.5 * density / usual) ** 0.8
        glow = canvas.axes.imshow(image, extent=canvas.extent, origin="lower", aspect="auto", interpolation="bilinear")
        glow.set(zorder=0, in_layout=False)


def _write_titles(canvas: _Canvas, room: Room, shown: Shown, titles: list[Json], lettering: Lettering) -> None:
    """Label the pins, and then as many titles as there is room for beside the points."""
    axes, ink = canvas.axes, np.array(to_rgb(rcParams["text.color"]))
    halo = [withStroke(linewidth=2.5, foreground=rcParams["figure.facecolor"], alpha=0.7)]
    scale = float(np.clip(np.sqrt(canvas.size.prod()) / 560, 0.75, 1))
    has_parts = any(title.get("is_part") for title in titles)
    left = len(shown.pins) + max(6, round(canvas.size.prod() / AREA_PER_TITLE))
    for title in (*shown.pins, *titles):
        is_pin, place = "title" in title, (title["x"], title["y"])
        if is_pin:
            axes.scatter(*place, s=45, facecolors="none", edgecolors=rcParams["text.color"])
        size = scale * (9 if is_pin or title.get("is_part") else 12.5 if has_parts and title.get("is_class") else 10)
        text, note = lettering(wrapped(title.get("text") or title["title"])), lettering(title.get("note", ""))
        if not left or (MISSING in text and not is_pin):
            continue
        is_bold = not title.get("is_part") and (has_parts or len(titles) <= 30) and len(lettering.families) == 1
        font = FontProperties(family=lettering.families, size=size, weight="bold" if is_bold else "normal")
        small = FontProperties(family=lettering.families, size=8 * scale, style="italic")
        (width, height), (note_width, note_height) = _measure(text, font), _measure(note, small)
        found = room.take(
            canvas.to_spots(place), np.array([max(width, note_width) + 7, height + note_height + 5]), must=is_pin
        )
        if not found:
            continue
        left -= 1
        color = 0.76 * np.array(to_rgb(title.get("color") or rcParams["text.color"])) + 0.24 * ink
        style: dict[str, Any] = {
            "color": color,
            "ha": "center",
            "va": "center",
            "path_effects": halo,
            "parse_math": False,
            "in_layout": False,
        }
        x, y = canvas.to_places(found[0] + [0, note_height / 2])
        axes.text(x, y, text, font=font, **style)
        if note:
            x, y = canvas.to_places(found[0] - [0, height / 2])
            axes.text(x, y, note, font=small, **style)
        axes.add_line(Line2D(*np.transpose([canvas.to_places(found[1]), place]), color=color, linewidth=0.6, alpha=0.7))


def _measure(text: str, font: FontProperties) -> tuple[float, float]:
    lines = text.splitlines()
    widths = (text_to_path.get_text_width_height_descent(line, font, ismath=False)[0] for line in lines)
    return max(widths, default=0), 1.2 * font.get_size_in_points() * len(lines)


def _add_key(
    axes: Axes, coloring: Coloring, codes: np.ndarray, column: str, lettering: Lettering, titles: list[Json]
) -> str:
    """Explain the colours of the drawn points by a scale or one column of entries. Return any note for the footer."""
    heading = lettering(shorten(column, LONGEST_LABEL))
    first = len(coloring.palette) - len(coloring.labels)
    counts = np.bincount(codes, minlength=len(coloring.palette))[first:]
    count = np.count_nonzero(counts)
    if count > LEGEND_ROWS and sum("is_class" in title for title in titles) >= LEGEND_ROWS / 2:
        return f"Coloured by {heading}, which has {count} values"  # the titles say more than a part of the legend would
    if coloring.ends:
        bar = axes.inset_axes((1.01, 0.36, 0.018, 0.36))
        ramp = ListedColormap(coloring.palette[:LEVELS])
        bar.imshow(np.arange(LEVELS)[:, None], cmap=ramp, origin="lower", aspect="auto", extent=(0, 1, 0, 1))
        bar.set(xticks=[], frame_on=False)
        bar.set_yticks([0, 0.5, 1], [coloring.ends[0], coloring.middle, coloring.ends[1]], size=8)
        bar.tick_params(left=False, labelleft=False, labelright=True)
        text = wrapped(heading) + ("\n(by rank)" if coloring.is_by_rank else "")
        bar.set_title(text, size=9, loc="left", family=lettering.families, parse_math=False)
    if not count:
        return ""
    listed = np.sort(np.argsort(-counts, kind="stable")[: min(count, LEGEND_ROWS)])
    marks = [
        Line2D([], [], marker="o", linestyle="", markersize=5.5, color=coloring.palette[first + index])
        for index in listed
    ]
    labels = [f" {lettering(shorten(coloring.labels[index], LONGEST_LABEL))}" for index in listed]  # " " guards a "_"
    if count > len(listed):
        marks.append(Line2D([], [], linestyle=""))
        labels.append(f" and {count - len(listed)} more")
    where = (
        {"loc": "upper left", "bbox_to_anchor": (0.99, 0.33)}
        if coloring.ends
        else {"loc": "center left", "bbox_to_anchor": (1, 0.5), "title": heading}
    )
    legend = axes.legend(
        marks, labels, frameon=False, fontsize=8.5, title_fontsize=9, handletextpad=0, alignment="left", **where
    )
    for entry in (*legend.get_texts(), legend.get_title()):
        entry.set(parse_math=False, family=lettering.families)
    return ""
