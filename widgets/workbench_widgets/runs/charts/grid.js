// A grid of charts under their toolbar. The user's choices are kept in the tab's storage, so a reload restores them.
import { fill, make } from "../../map/dom.js";
import { Panel } from "./panel.js";

const FIRST_CHOICES = { smoothing: 0, byTime: false, ignoresOutliers: true, enlarged: null, charts: [] };

export class Grid {
  constructor(element, plotly, id, hasToolbar) {
    this.plotly = plotly;
    this.storageKey = `workbench-charts-${id}`;
    this.choices = { ...FIRST_CHOICES, ignoresOutliers: hasToolbar, ...this.stored() };
    this.choicesOfCharts = new Map(this.choices.charts);
    this.panels = new Map();
    this.cells = make("div.wb-chart-grid");
    this.toolbar = hasToolbar && this.makeToolbar();
    fill(element, make("div.wb-charts", {}, this.toolbar, this.cells));
  }

  stored() {
    try {
      return JSON.parse(sessionStorage.getItem(this.storageKey));
    } catch {
      return null; // a sandboxed page has no storage
    }
  }

  store() {
    try {
      sessionStorage.setItem(this.storageKey, JSON.stringify({ ...this.choices, charts: [...this.choicesOfCharts] }));
    } catch {
      // The choices then last as long as the page.
    }
  }

  makeToolbar() {
    const oninput = ({ target }) => this.choose({ smoothing: Number(target.value) });
    const slider = make("input", { type: "range", min: 0, max: 0.99, step: 0.01, "aria-label": "Smoothing", oninput });
    slider.value = this.choices.smoothing;
    this.amount = make("output");
    this.axisButtons = [false, true].map((byTime) => {
      return make("button", { onclick: () => this.chooseAxis(byTime) }, byTime ? "Time" : "Steps");
    });
    const onchange = ({ target }) => this.choose({ ignoresOutliers: target.checked });
    const checkbox = make("input", { type: "checkbox", onchange });
    checkbox.checked = this.choices.ignoresOutliers;
    return make(
      "div.wb-chart-toolbar",
      {},
      make("span.wb-switch", { role: "group", "aria-label": "Along the axis" }, this.axisButtons),
      make("span.wb-smoothing", {}, "Smoothing", slider, this.amount),
      make("label", { title: "Leave a few extreme values off the scale" }, checkbox, "Ignore outliers"),
    );
  }

  chooseAxis(byTime) {
    if (byTime === this.choices.byTime) return;
    for (const choices of this.choicesOfCharts.values()) choices.zoom = {};
    this.choose({ byTime });
  }

  choose(changes) {
    Object.assign(this.choices, changes);
    this.store();
    this.showChoices();
    for (const panel of this.panels.values()) panel.redraw();
  }

  showChoices() {
    if (!this.toolbar) return;
    this.toolbar.hidden = !this.panels.size;
    this.amount.textContent = this.choices.smoothing.toFixed(2);
    const [steps, time] = this.axisButtons;
    steps.setAttribute("aria-pressed", !this.choices.byTime);
    time.setAttribute("aria-pressed", this.choices.byTime);
  }

  show(charts) {
    const keys = new Set(charts.map(({ key }) => key));
    for (const [key, panel] of this.panels) {
      if (keys.has(key)) continue;
      panel.destroy();
      this.panels.delete(key);
    }
    charts.forEach((chart, index) => {
      if (!this.choicesOfCharts.has(chart.key)) this.choicesOfCharts.set(chart.key, { zoom: {}, hidden: [] });
      if (!this.panels.has(chart.key)) this.panels.set(chart.key, new Panel(this, this.choicesOfCharts.get(chart.key)));
      const panel = this.panels.get(chart.key);
      const occupant = this.cells.children[index] ?? null;
      if (occupant !== panel.element) this.cells.insertBefore(panel.element, occupant);
      panel.show(chart);
    });
    this.showChoices();
  }

  destroy() {
    for (const panel of this.panels.values()) panel.destroy();
  }
}
