// The charts' host in a notebook. Their state is in the traits of the Charts that holds this widget: widget.py says why.
import { fill, make } from "../../map/dom.js";
import { Grid } from "./grid.js";

// Run plotly.js as a module. It also sets window.Plotly, where the user's own figures may have put another version.
async function runLibrary(bytes) {
  const source = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).blob();
  const parts = ["const module = { exports: {} }, window_Plotly = window.Plotly;\n", source];
  parts.push(";\nwindow.Plotly = window_Plotly;\nexport default module.exports;");
  const address = URL.createObjectURL(new Blob(parts, { type: "text/javascript" }));
  try {
    return (await import(address)).default;
  } finally {
    URL.revokeObjectURL(address);
  }
}

// All grids on a page share one plotly.js.
async function libraryOf(grid) {
  if (!window.workbenchPlotly) {
    const library = await grid.widget_manager.get_model(grid.get("library_id"));
    window.workbenchPlotly ??= runLibrary(library.get("source"));
  }
  return window.workbenchPlotly.catch((error) => {
    delete window.workbenchPlotly;
    throw error;
  });
}

export default {
  async render({ model, el }) {
    const state = await model.widget_manager.get_model(model.get("grid_id"));
    const send = (message) => state.comm_live !== false && state.send(message);
    let [grid, isClosed, hasAsked] = [null, false, false];

    async function follow() {
      const id = state.get("library_id");
      if (!id) return;
      let plotly;
      try {
        plotly = await libraryOf(state);
      } catch (error) {
        fill(el, make("p.faint", {}, `The charts appear once the kernel has sent their library. (${error})`));
        if (!hasAsked) send({ lost_library: id });
        hasAsked = true;
        return;
      }
      if (isClosed) return;
      grid ??= new Grid(el, plotly, model.get("grid_id"), state.get("has_toolbar"));
      grid.show(JSON.parse(state.get("packed")));
    }

    state.on("change:packed change:library_id", follow);
    send({ resend: true });
    follow();
    return () => {
      isClosed = true;
      state.off("change:packed change:library_id", follow);
      grid?.destroy();
    };
  },
};
