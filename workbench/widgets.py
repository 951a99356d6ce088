"""The views, for composing your own. Runs, graphs and models display the fitting ones by themselves."""

from workbench_widgets.browser import RunBrowser
from workbench_widgets.curves import Curves
from workbench_widgets.dashboard import Dashboard
from workbench_widgets.explorer import Explorer
from workbench_widgets.launcher import Launcher
from workbench_widgets.map_view import EmbeddingMap
from workbench_widgets.partitions import PartitionGrid

__all__ = ["Curves", "Dashboard", "EmbeddingMap", "Explorer", "Launcher", "PartitionGrid", "RunBrowser"]
