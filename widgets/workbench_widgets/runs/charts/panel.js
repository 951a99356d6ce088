// One chart of a grid, with its title, buttons and legend.
import { fill, iconButton, make } from "../../map/dom.js";
import { PLOTLY_CONFIG, figureOf } from "./figure.js";
import { Hover, lineSample } from "./hover.js";
import { formatValue, viewOf } from "./values.js";

const ENLARGE_ICON = "M9.5 2.5h4v4M13.5 2.5L9 7M6.5 13.5h-4v-4M2.5 13.5L7 9";
const OFF_SCREEN_DELAY = 2000; // milliseconds, for which a chart that nobody sees puts off drawing

export class Panel {
  // `choices` are the user's for this chart: isLog, the zoomed ranges of x and y, and the names of hidden lines.
  constructor(grid, choices) {
    this.grid = grid;
    this.choices = choices;
    this.heading = make("span.wb-chart-title");
    this.reset = make("button", { title: "Or double-click the chart", onclick: () => this.choose({ zoom: {} }) }, "Reset zoom");
    const switchScale = () => this.choose({ isLog: !this.view.isLog, zoom: { x: this.choices.zoom.x } });
    this.log = make("button", { title: "Log scale", "aria-label": "Log scale", onclick: switchScale }, "log");
    this.enlarge = iconButton("Enlarge", ENLARGE_ICON, () => this.switchSize());
    this.plot = make("div.wb-chart-plot", { onpointerdown: () => this.holdWhileDragging() });
    this.legend = make("div.wb-chart-legend");
    this.hover = new Hover(this.plot);
    const header = make("div.wb-chart-header", {}, this.heading, this.reset, this.log, this.enlarge);
    this.element = make("div.wb-chart", {}, header, make("div.wb-chart-body", {}, this.plot, this.hover.element), this.legend);

    this.isOnScreen = true;
    this.observers = [
      new ResizeObserver(() => this.redraw()),
      new IntersectionObserver((entries) => {
        this.isOnScreen = entries.at(-1).isIntersecting;
        if (this.isOnScreen && this.timer) this.redraw();
      }),
    ];
    for (const observer of this.observers) observer.observe(this.plot);
  }

  show(chart) {
    const text = JSON.stringify(chart);
    if (text === this.text) return;
    [this.chart, this.text] = [chart, text];
    this.redraw();
  }

  choose(changes) {
    Object.assign(this.choices, changes);
    this.grid.store();
    this.redraw();
  }

  switchSize() {
    const { key } = this.chart;
    this.grid.choose({ enlarged: this.grid.choices.enlarged === key ? null : key });
    this.element.scrollIntoView({ block: "nearest" });
  }

  // New points would move the axes under the pointer.
  holdWhileDragging() {
    this.isHeld = true;
    const listening = new AbortController();
    const release = () => {
      listening.abort();
      this.isHeld = false;
      if (this.timer) this.redraw();
    };
    for (const name of ["pointerup", "pointercancel"]) addEventListener(name, release, { capture: true, signal: listening.signal });
  }

  // Bring all but the plot up to date now, and the plot soon. Each is a task of its own, so the page stays responsive.
  redraw() {
    this.view = viewOf(this.chart, { ...this.grid.choices, ...this.choices });
    this.showControls();
    if (this.timer && !this.isOnScreen) return;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.draw(), this.isOnScreen ? 0 : OFF_SCREEN_DELAY);
  }

  showControls() {
    const { chart, view, choices } = this;
    const isEnlarged = this.grid.choices.enlarged === chart.key;
    this.element.classList.toggle("enlarged", isEnlarged);
    this.enlarge.setAttribute("aria-pressed", isEnlarged);
    this.log.setAttribute("aria-pressed", view.isLog);
    this.reset.hidden = !choices.zoom.x && !choices.zoom.y;
    const words = `${chart.unit ? ` (${chart.unit})` : ""} ${view.byTime ? "by time" : chart.axis_in_words}`;
    fill(this.heading, make("b", {}, chart.title), make("span.faint", {}, words)).title = chart.title;

    // Overlaid runs have their legend above the grid, so theirs only tells the dashes apart.
    const names = [...new Map(chart.lines.map((line) => [line.name, { dash: line.dash, color: line.run ? "" : line.color }]))];
    const note = view.lacksTimes && "Its times were not recorded.";
    const legend = JSON.stringify([names, choices.hidden, chart.baseline, note]);
    if (legend === this.shownLegend) return; // a button that is replaced loses a click
    this.shownLegend = legend;
    const { method, value } = chart.baseline ?? {};
    fill(
      this.legend,
      names.length > 1 && names.map(([name, style]) => this.legendButton(name, style)),
      chart.baseline && make("span", {}, lineSample({ dash: "dash" }), `${method}, ${formatValue(value, 3)}`),
      note && make("span", {}, note),
    );
  }

  legendButton(name, style) {
    const { hidden } = this.choices;
    const isHidden = hidden.includes(name);
    const onclick = () => this.choose({ hidden: isHidden ? hidden.filter((other) => other !== name) : [...hidden, name] });
    return make("button", { "aria-pressed": !isHidden, title: "Hide or show this line", onclick }, lineSample(style), name);
  }

  async draw() {
    if (this.isHeld) return;
    this.timer = null;
    const { clientWidth: width, clientHeight: height } = this.plot;
    if (!width) return; // in a tab that is not open
    const view = this.view;
    const isFirst = !this.drawn;
    this.drawn = view;
    const drawing = this.grid.plotly.react(this.plot, { ...figureOf(view, width, height), config: PLOTLY_CONFIG });
    if (isFirst) {
      this.plot.on("plotly_relayout", (changes) => this.followZoom(changes));
      this.plot.on("plotly_doubleclick", () => this.choose({ zoom: {} }));
    }
    await drawing;
    this.hover.follow(view);
  }

  followZoom(changes) {
    const zoom = { ...this.choices.zoom };
    const { xaxis, yaxis } = this.plot.layout;
    const hasChanged = (axis) => Object.keys(changes).some((name) => name.startsWith(`${axis}.range`));
    if (hasChanged("xaxis")) zoom.x = xaxis.range.map((x) => x * this.drawn.xUnit.size);
    if (hasChanged("yaxis")) zoom.y = yaxis.range.map((y) => (this.drawn.isLog ? 10 ** y : y));
    this.choose({ zoom });
  }

  destroy() {
    clearTimeout(this.timer);
    for (const observer of this.observers) observer.disconnect();
    this.grid.plotly.purge(this.plot);
    this.element.remove();
  }
}
