"""The views, for composing your own. Runs, graphs and models display the fitting ones by themselves."""

from workbench.families.embedding.views.explorer import Explorer
from workbench.families.embedding.views.launcher import Launcher
from workbench.families.embedding.views.partitions import PartitionGrid
from workbench_widgets.map.view import EmbeddingMap
from workbench_widgets.runs.curves import Curves
from workbench_widgets.runs.dashboard import Dashboard
from workbench_widgets.runs.run_list import RunBrowser

__all__ = ["Curves", "Dashboard", "EmbeddingMap", "Explorer", "Launcher", "PartitionGrid", "RunBrowser"]
