"""Embedding maps: their layouts, clusters, selections and comparisons.

    a worker writes frames -> a MapSource (RunMap or ModelMap) reads them -> the views in `workbench_widgets.map`

A frame is one moment's 2-D coordinates of a table of points. `workbench.models.frames` defines its files.
"""
