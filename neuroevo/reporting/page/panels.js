
// A stack of uPlot charts on one axis of rows, with one cursor that a mouse, a finger or the keyboard moves.
const INK = "#1c2430", FAINT = "#55606e", BLUE = "#2166ac", RED = "#b2182b";
const DOUBTS = ["", "judged in part", "not judged"];
const DOUBT_FILLS = ["", "rgba(85, 96, 110, 0.12)", "rgba(85, 96, 110, 0.45)"];
const FONT = "12px system-ui, sans-serif", AXIS_WIDTH = 58, FEWEST_POINTS = 10, MANY_GAPS = 10;

function element(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

function brief(value, digits) {
  const size = Math.abs(value);
  return size >= 1e9 || (size && size < 1e-4) ? value.toExponential(2) : String(+value.toPrecision(digits));
}

// `view` has `first` and `step` in rows, `labels`, `doubts`, `alarms`, `threshold`, any `flagged`, and `series`.
// A series has `values`, or `low` and `high` in an outline. Around an alarm it may have `expected` and `widths`.
class Panels {
  constructor(home, view) {
    Object.assign(this, { home, view, count: view.doubts.length, at: null });
    home.replaceChildren();
    Object.assign(home, { tabIndex: 0, role: "group", ariaLabel: "Charts. The arrow keys step through the rows." });
    const top = element(home, "div", "", "moment");
    this.moment = element(top, "output");
    element(top, "span", "Point, touch or use the arrow keys to read values.", "tools");
    this.panels = [];
    view.series.forEach((series, at) => this.panels.push(this.draw(series, at === 0 || at === view.series.length - 1)));
    home.onkeydown = (event) => this.press(event);
  }

  destroy() {
    this.panels.forEach(({ plot }) => plot.destroy());
  }

  resize(width = this.home.clientWidth) {
    for (const { plot } of this.panels) plot.setSize({ width, height: plot.height });
  }

  label(at) {
    return this.view.labels[at] ?? `row ${(this.view.first + at * this.view.step).toLocaleString("en")}`;
  }

  get range() {
    const { min, max } = this.panels[0].plot.scales.x;
    return [min, max];
  }

  zoom(from, to) {
    const span = Math.min(this.count - 1, Math.max(FEWEST_POINTS, to - from));
    const min = Math.min(this.count - 1 - span, Math.max(0, (from + to - span) / 2));
    for (const { plot } of this.panels) plot.setScale("x", { min, max: min + span });
  }

  press(event) {
    const [first, last] = [Math.ceil(this.range[0]), Math.floor(this.range[1])], leap = event.shiftKey ? 10 : 1;
    const now = this.at ?? first;
    const next = { ArrowLeft: now - leap, ArrowRight: now + leap, Home: first, End: last }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    this.point(Math.min(last, Math.max(first, next)));
  }

  point(at) {
    this.at = at = Math.min(this.count - 1, Math.max(0, at));
    this.moment.textContent = [this.label(at), DOUBTS[this.view.doubts[at]]].filter(Boolean).join(", ");
    for (const { plot, series, output } of this.panels) {
      output.textContent = this.readout(series, at);
      plot.setCursor({ left: plot.valToPos(at, "x"), top: 1 }, false);
    }
  }

  readout(series, at) {
    const ends = series.values ? [series.values[at]] : [series.low[at], series.high[at]];
    const word = (value) => series.states?.[value] ?? (series.values ? String(value) : brief(value, 7));
    const reading = ends[0] === null ? "no value" : [...new Set(ends.map(word))].join(" to ");
    const expected = series.expected?.[at] ?? null;
    if (expected === null) return reading;
    const [low, high] = [-1, 1].map((side) => brief(expected + side * series.widths[at], 12));
    return `${reading}, expected ${expected} (${low} to ${high})`;
  }

  draw(series, hasAxis) {
    const panel = element(this.home, "div", "", series.isNamed ? "panel named" : "panel");
    const header = element(panel, "header");
    element(header, "h3", series.name);
    const output = element(header, "output");
    output.ariaLive = series.isNamed ? "polite" : "off";
    const { lines, data, bands } = this.lines(series);
    const axis = { font: FONT, stroke: FAINT, grid: { show: false }, ticks: { stroke: "#c5ccd6", width: 1, size: 4 } };
    const plot = new uPlot(
      {
        width: this.home.clientWidth,
        height: (series.isNamed || series.isScore ? 130 : 76) + (hasAxis ? 26 : 0),
        padding: [6, 4, hasAxis ? 0 : 6, 0],
        legend: { show: false },
        cursor: { y: false, points: { show: false }, drag: { x: true, setScale: false } },
        scales: { x: { time: false }, y: { range: (_, low, high) => this.extent(series, low, high) } },
        series: [{}, ...lines.map((line) => ({ points: { show: false }, ...line }))],
        bands,
        axes: [
          { ...axis, show: hasAxis, size: 26, splits: (own) => this.ticks(own), values: (_, all) => all.map((at) => this.label(at)) },
          { ...axis, size: AXIS_WIDTH, space: series.isNamed || series.isScore ? 24 : 14, gap: 2, values: (_, all) => this.levels(series, all) },
        ],
        hooks: {
          drawClear: [(own) => this.shade(own, series)],
          setSelect: [(own) => this.select(own)],
        },
      },
      [Array.from({ length: this.count }, (_, at) => at), ...data],
      panel,
    );
    const follow = (event) => this.point(Math.round(plot.posToVal(event.clientX - plot.over.getBoundingClientRect().left, "x")));
    Object.assign(plot.over, { onpointerdown: follow, onpointermove: follow, ondblclick: () => this.zoom(0, this.count) });
    return { plot, series, output };
  }

  lines(series) {
    const values = series.values ?? series.low;
    // A sensor that reports now and then is drawn through its readings. An outage is left open.
    const gaps = values.filter((value, at) => value === null && values[at - 1] != null).length;
    const steps = series.states ? { paths: uPlot.paths.stepped({ align: 1 }) } : {};
    const reading = { stroke: INK, width: 1.2, spanGaps: gaps > MANY_GAPS, ...steps };
    if (series.expected) {
      const edge = (side) => series.expected.map((value, at) => (value === null ? null : value + side * series.widths[at]));
      return {
        lines: [{ stroke: "transparent" }, { stroke: "transparent" }, { stroke: BLUE, width: 1 }, reading],
        data: [edge(1), edge(-1), series.expected, values],
        bands: [{ series: [1, 2], fill: "rgba(33, 102, 172, 0.18)" }],
      };
    }
    if (series.values || series.high === series.low) return { lines: [reading], data: [values], bands: [] };
    return { lines: [reading, reading], data: [series.high, series.low], bands: [{ series: [1, 2], fill: FAINT }] };
  }

  extent(series, low, high) {
    if (low === null) return [0, 1];
    if (series.isScore) [low, high] = [Math.min(low, this.view.threshold), Math.max(high, this.view.threshold)];
    const margin = (high - low || Math.abs(high) || 1) / 20;
    return [low - margin, high + margin];
  }

  levels(series, all) {
    if (series.states) return all.map((value) => series.states[value]?.slice(0, 8) ?? "");
    // Enough digits to tell two ticks apart.
    const needed = Math.log10(Math.abs(all[0] / (all[1] - all[0]))) + 2;
    return all.map((value) => brief(value, needed > 4 ? Math.min(Math.ceil(needed), 9) : 4));
  }

  // As many as there is room for, each in the middle of its share, so that none hangs over an edge.
  ticks(plot) {
    const { min, max } = plot.scales.x, room = 7 * this.label(this.count - 1).length + 16;
    const count = Math.max(1, Math.floor((plot.width - AXIS_WIDTH) / room));
    return [...new Set(Array.from({ length: count }, (_, at) => Math.round(min + ((at + 0.5) * (max - min)) / count)))];
  }

  select(plot) {
    const { left, width } = plot.select;
    if (width > 4) this.zoom(plot.posToVal(left, "x"), plot.posToVal(left + width, "x"));
    plot.setSelect({ width: 0, height: 0 }, false);
  }

  shade(plot, series) {
    const { ctx, bbox } = plot, { first, step, doubts, alarms, flagged, threshold } = this.view, pixel = uPlot.pxRatio;
    const fill = (colour, from, to, top = bbox.top, height = bbox.height) => {
      const [left, right] = [from, to].map((at) => plot.valToPos(at - 0.5, "x", true));
      ctx.fillStyle = colour;
      ctx.fillRect(left, top, Math.max(right - left, pixel), height);
    };
    ctx.save();
    ctx.beginPath();
    ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
    ctx.clip();
    fill("#f8f9fb", -1, this.count + 1);
    for (let start = 0, at = 1; at <= this.count; at++) {
      if (doubts[at] === doubts[start]) continue;
      if (doubts[start]) fill(DOUBT_FILLS[doubts[start]], start, at);
      start = at;
    }
    for (const [from, to] of alarms) fill("rgba(240, 80, 55, 0.22)", (from - first) / step, (to - first) / step);
    if (series.isScore) {
      // By the share of rows flagged, or else a long series' rare flags would fill every pixel.
      const crowd = Math.min(1, bbox.width / (plot.scales.x.max - plot.scales.x.min));
      flagged?.forEach((share, at) => {
        if (share) fill(`rgba(230, 130, 0, ${Math.sqrt(share * crowd)})`, at, at + 1, bbox.top + bbox.height - 4 * pixel);
      });
      ctx.fillStyle = RED;
      const y = plot.valToPos(threshold, "y", true);
      for (let x = bbox.left; x < bbox.left + bbox.width; x += 9 * pixel) ctx.fillRect(x, y, 5 * pixel, pixel);
    }
    ctx.restore();
  }
}
