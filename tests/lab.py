"""A real JupyterLab in a real Chromium, both on the loopback interface."""

import io
import json
import os
import secrets
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlparse

import nbformat
import numpy as np
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from support import missing, until

expect.set_options(timeout=180_000)
GRAPH = "import time, workbench as wb\ngraph = wb.read_edges('clusters.csv', valid=0.05, partitions=3)\n"
SETTINGS = {
    "notebook-extension/tracker": {"windowingMode": "none", "kernelShutdown": False},
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
}
CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--enable-unsafe-swiftshader",
]
# anywidget loads a widget's script from a blob, and allows 2 seconds for it.
STALL_WIDGETS = """{
    const createObjectURL = URL.createObjectURL;
    URL.createObjectURL = (blob) => {
        const end = performance.now() + (blob.type === "text/javascript" && blob.size < 500_000 ? 2100 : 0);
        while (performance.now() < end);
        return createObjectURL(blob);
    };
}"""


@contextmanager
def running_lab(folder, **variables):
    """Yields a function that opens a notebook with the given cells, or a copy of the one at a path."""
    chromium = os.environ.get("WORKBENCH_CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        missing("needs Chromium on PATH, or WORKBENCH_CHROMIUM")
    for name, values in SETTINGS.items():
        (path := folder / "settings" / "@jupyterlab" / f"{name}.jupyterlab-settings").parent.mkdir(
            parents=True, exist_ok=True
        )
        path.write_text(json.dumps(values))
    places = {
        "JUPYTERLAB_SETTINGS_DIR": "settings",
        "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
        "JUPYTER_RUNTIME_DIR": "runtime",
        "WORKBENCH_HOME": "home",
    }
    environment, token = (
        {**os.environ, **{name: str(folder / place) for name, place in places.items()}, **variables},
        secrets.token_hex(16),
    )
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", f"--IdentityProvider.token={token}"]
    options += ["--LabApp.expose_app_in_browser=True", "--LabApp.extension_manager=readonly", "--LabApp.news_url=None"]
    options += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    with (folder / "lab.log").open("w") as log:
        server = subprocess.Popen(
            [sys.executable, "-m", "jupyterlab", *options], cwd=folder, env=environment, stdout=log, stderr=log
        )
    try:
        info = until(lambda: "".join(path.read_text() for path in folder.glob("runtime/jpserver-*.json")))
        address = f"http://127.0.0.1:{json.loads(info)['port']}"
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
            yield lambda cells, width=1400: Notebook(browser, folder, address, token, cells, width)
    finally:
        server.terminate()
        server.wait(60)


class Notebook:
    def __init__(self, browser, folder, address, token, cells, width):
        name = secrets.token_hex(4)
        self.path, self.outside_requests = folder / f"{name}.ipynb", []
        kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
        if isinstance(cells, Path):
            shutil.copy(cells, self.path)
        else:
            made = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)), metadata=kernel)
            nbformat.write(made, self.path)
        self.page = browser.new_page(viewport={"width": width, "height": 1300})
        self.page.set_default_timeout(180_000)
        self.page.route(lambda url: urlparse(url).hostname != "127.0.0.1" and url.startswith("http"), self._refuse)
        self.page.on("dialog", lambda dialog: dialog.accept())
        self.page.goto(f"{address}/lab/workspaces/{name}/tree/{name}.ipynb?token={token}")
        self._wait_for_kernel()
        self.page.evaluate("jupyterapp.shell.collapseLeft()")

    def _refuse(self, route):
        self.outside_requests.append(route.request.url)
        route.abort()

    def _wait_for_kernel(self):
        self.page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status == 'idle'"
        )

    def command(self, name, **arguments):
        self.page.evaluate("([name, args]) => jupyterapp.commands.execute(name, args).then(() => 0)", [name, arguments])

    def start(self, index):
        """Run a cell without waiting for it, and return its output area."""
        self.page.evaluate(
            f"jupyterapp.shell.currentWidget.content.activeCellIndex = {index};"
            "window.cell = jupyterapp.commands.execute('notebook:run-cell'); 0"
        )
        return self.output(index)

    def run_all(self):
        """Without waiting. `wait_for_cells` does that."""
        self.page.evaluate("window.cell = jupyterapp.commands.execute('notebook:run-all-cells'); 0")

    def wait_for_cells(self):
        self.page.evaluate("window.cell.then(() => 0)")
        assert not self.errors()

    def errors(self):
        return self.page.locator("[data-mime-type='application/vnd.jupyter.error'], .ansi-red-fg").all_inner_texts()

    def execute(self, code):
        """In the kernel, from no cell."""
        kernel = "jupyterapp.shell.currentWidget.sessionContext.session.kernel"
        self.page.evaluate(f"code => {kernel}.requestExecute({{code}}).done.then(() => 0)", code)

    def saved_html(self, index):
        self.command("docmanager:save")
        outputs = [cell for cell in nbformat.read(self.path, 4).cells if cell.cell_type == "code"][index].outputs
        return "".join(output.get("data", {}).get("text/html", "") for output in outputs)

    def reopen_without_a_kernel(self):
        self.command("docmanager:save")
        self.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
        self.page.evaluate("jupyterapp.shell.currentWidget.dispose()")
        preference = {"shouldStart": False, "canStart": False}
        self.command("docmanager:open", path=self.path.name, kernelPreference=preference)

    def run(self, index):
        output = self.start(index)
        self.page.evaluate("window.cell.then(() => 0)")
        assert not output.locator("[data-mime-type='application/vnd.jupyter.error'], .ansi-red-fg").count(), (
            output.inner_text()
        )
        return output

    def output(self, index):
        return self.page.locator(".jp-CodeCell").nth(index).locator(".jp-OutputArea")

    def reload(self, meanwhile=None):
        """`meanwhile` is called while the page is closed."""
        self.command("docmanager:save")
        if meanwhile:
            address = self.page.url
            self.page.goto("about:blank")
            meanwhile()
            self.page.goto(address)
        else:
            self.page.reload()
        self._wait_for_kernel()

    def throttle(self, rate):
        """As on a busy machine, also after a reload. However fast this one is, no widget's script loads in time."""
        self._devtools = self.page.context.new_cdp_session(self.page)
        self._devtools.send("Emulation.setCPUThrottlingRate", {"rate": rate})
        self.page.add_init_script(STALL_WIDGETS)
        self.page.evaluate(f"() => {STALL_WIDGETS}")

    def use_theme(self, name):
        """It is "Light" or "Dark", and holds for all notebooks of this lab."""
        self.command("apputils:change-theme", theme=f"JupyterLab {name}")
        expect(self.page.locator("body")).to_have_attribute("data-jp-theme-name", f"JupyterLab {name}")
        expect(self.page.locator("#jupyterlab-splash")).to_have_count(0)

    def restart_kernel(self):
        self.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        self._wait_for_kernel()

    def close(self):
        self.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
        self.page.close()


def dots(view):
    """Page coordinates of the coloured pixels on a map."""
    canvas = view.locator(".plot canvas").first
    canvas.evaluate("canvas => canvas.scrollIntoView({block: 'center'})")
    box = canvas.bounding_box()
    without_titles = view.page.screenshot(clip=box, style=".wb-map .sheet { visibility: hidden; }")
    pixels = np.asarray(Image.open(io.BytesIO(without_titles)).convert("RGB"), int)
    pixels[:, :40] = 0  # the toolbar
    return np.argwhere(np.ptp(pixels, axis=2) > 60)[:, ::-1] + np.array([box["x"], box["y"]], float)


def lasso(view, share=1.0, shift=False):
    """Draw around the left `share` of a map, whose lasso is chosen unless Shift is held."""
    canvas, mouse = view.locator(".plot canvas").first, view.page.mouse
    canvas.evaluate("canvas => canvas.scrollIntoView({block: 'center'})")
    box = canvas.bounding_box()
    right, bottom = share * box["width"] - 3, box["height"] - 3
    corners = [(box["x"] + x, box["y"] + y) for x, y in ((right, 3), (right, bottom), (3, bottom), (3, 3))]
    mouse.move(*corners[0])
    if shift:
        view.page.keyboard.down("Shift")
    mouse.down()
    for corner in corners[1:]:
        mouse.move(*corner, steps=4)
    mouse.up()
    view.page.keyboard.up("Shift")
