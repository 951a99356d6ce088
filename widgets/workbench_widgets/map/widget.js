// The map's host in a notebook. Its state is in the traits of the Plot that holds this widget: widget.py says why.
import { fill, make } from "./dom.js";
import { LOADING, mount, partKeys } from "./map.js";

async function plotOf(model, element) {
  try {
    return await model.widget_manager.get_model(model.get("plot_id"));
  } catch (error) {
    fill(element, make("p.wb-map-notice", { role: "alert" }, `The map has lost its data. Reload the page. (${error})`));
  }
}

// JupyterLab can save the widgets' state in the notebook. It passes that of a box through JSON, which would lose the bytes.
function keepBytesWhenSaved(plot) {
  const { serialize } = Object.getPrototypeOf(plot);
  const hasBytes = ([name]) => /^(library|selected|part\d+)$/.test(name);
  plot.serialize = (state) => ({ ...serialize.call(plot, { ...state }), ...Object.fromEntries(Object.entries(state).filter(hasBytes)) });
}

// Return the parts of the scene that have arrived, by key.
function partsOf(plot) {
  const slots = Array.from({ length: plot.get("options").slots }, (_, number) => plot.get(`part${number}`));
  return new Map(slots.filter((slot) => slot?.key).map(({ key, data }) => [key, data]));
}

// Turn the bytes of a selection's rows into an array.
function withRows(selection) {
  const { buffer = new ArrayBuffer(), byteOffset = 0, byteLength = 0 } = selection.rows ?? {};
  return { ...selection, rows: new Uint32Array(buffer.slice(byteOffset, byteOffset + byteLength)) };
}

export default {
  async render({ model, el }) {
    const plot = await plotOf(model, el);
    if (!plot) return;
    keepBytesWhenSaved(plot);
    const send = (message, buffers) => plot.comm_live !== false && (plot.send(message, undefined, buffers), true);
    // While a page reloads, it misses what the kernel sends.
    send({ resend: [] });
    if (plot.get("outline").tracks?.length) fill(el, make("p.wb-map-notice", {}, LOADING));
    let parts;
    const view = await mount(el, {
      ...plot.get("options"),
      id: model.get("plot_id"),
      library: plot.get("library"),
      choices: plot.get("choices"),
      part: (key) => parts.get(key),
      send,
    });
    if (!view) return;

    const askedFor = new Set();
    let [outline, isComplete] = [null, false];
    // Show the frames whose parts have arrived, and ask once for those that are missing.
    const followScene = () => {
      if (!plot.get("outline").tracks || (plot.get("outline") === outline && isComplete)) return;
      outline = plot.get("outline");
      const arrived = partsOf(plot);
      const keys = outline.tracks.flatMap(({ frames }) => frames.flatMap(partKeys));
      const missing = [...new Set(keys)].filter((key) => !arrived.has(key));
      if (missing.some((key) => !askedFor.has(key))) send({ resend: missing });
      for (const key of missing) askedFor.add(key);
      isComplete = !missing.length;
      const hasArrived = (frame) => partKeys(frame).every((key) => arrived.has(key));
      const tracks = outline.tracks.map((track) => ({ ...track, frames: track.frames.filter(hasArrived) }));
      if (!tracks.every(({ frames }) => frames.length)) return view.showNotice();
      parts = arrived;
      view.setScene({ ...outline, tracks });
    };
    const followers = {
      "change:note": () => view.setNote(plot.get("note")),
      "change:answer": () => view.setAnswer(plot.get("answer")),
      "change:selected": () => view.selector.receive(withRows(plot.get("selected"))),
      "change:offers": () => view.setOffers(plot.get("offers")),
      "change:review": () => view.review.setReview(plot.get("review")),
      "change:labeling": () => view.labeler.setState(plot.get("labeling")),
      "comm_live_update comm:close": () => plot.comm_live === false && view.labeler.lose(),
      change: followScene,
    };
    for (const [event, follow] of Object.entries(followers)) {
      plot.on(event, follow);
      follow();
    }
    return () => {
      for (const [event, follow] of Object.entries(followers)) plot.off(event, follow);
      view.destroy();
    };
  },
};
