"""The names that other packages need in order to read the map of a run or of a finished model."""

from workbench.maps.captions import caption
from workbench.maps.color_menu import color_columns
from workbench.maps.map_source import MapSource
from workbench.maps.model_map import ModelMap, places_of
from workbench.maps.run_map import RunMap

__all__ = ["MapSource", "ModelMap", "RunMap", "caption", "color_columns", "places_of"]
