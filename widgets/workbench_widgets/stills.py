"""The picture that a run leaves in a saved notebook, where a widget would show "model not found"."""

import secrets

from IPython.display import display, update_display

from workbench.maps.folder import MapFolder
from workbench.run import Run
from workbench_widgets import markup
from workbench_widgets.live import View


class Stills(View):
    """Never shown itself: it follows the run, and rewrites an output of its own when there is more to see."""

    def __init__(self, run: Run) -> None:
        super().__init__()
        self._run, self._id = run, secrets.token_hex(8)
        self._drawn: object = None
        self._bundle = {"text/html": markup.tag("div", cls="wb-still"), "text/plain": ""}
        self._is_displayed = False
        self.follow()

    def display(self) -> None:
        with self._guard:
            display(self._bundle, raw=True, display_id=self._id)
            self._is_displayed = True

    def refresh(self) -> bool:
        if not self._run.path.exists():
            return False
        standing, frames = self._run._job.standing(), MapFolder(self._run._job.folder.map)
        state = standing.attempt.number, standing.status, frames.steps("umap")[-1:] == frames.steps("pca")[-1:]
        if standing.is_over and state != self._drawn:
            from workbench_widgets.report import still

            self._drawn, self._bundle = state, still(self._run)
            if self._is_displayed:
                update_display(self._bundle, raw=True, display_id=self._id)
        return not standing.is_over
