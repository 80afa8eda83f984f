
// A stack of uPlot charts on one axis, with one cursor and one zoom that a mouse, a finger or the keyboard moves.
const INK = "#1c2430", FAINT = "#55606e", BLUE = "#2166ac", RED = "#b2182b";
const FILLS = { plot: "#f8f9fb", gap: "#dfe3e9", band: "rgba(33, 102, 172, 0.16)", alarm: "rgba(240, 80, 55, 0.13)", view: "rgba(33, 102, 172, 0.25)" };
const FONT = "12px system-ui, sans-serif", HEIGHTS = { overview: 56, main: 170, cause: 100, score: 70, other: 90, axis: 42, lane: 20 };
// In pixels: the least drag that zooms, the room for a tick's label, and the least width of an alarm's bar.
const LEAST_DRAG = 6, TICK_ROOM = 84, LEAST_BAR = 8;
const FEWEST_ROWS = 8, MANY_GAPS = 10, MOST_PANELS = 24, MOST_LANES = 12, LONGEST_STATE = 12;
const ruler = Object.assign(document.createElement("canvas").getContext("2d"), { font: FONT });
const textWidth = (text) => Math.max(0, ...text.split("\n").map((line) => ruler.measureText(line).width));

function element(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

class Charts {
  // `alarms` are this recording's. `onChoose` is given one whose bar is pressed, and `onZoom` follows each drawing.
  constructor(home, recording, alarms, { onChoose, onZoom }) {
    Object.assign(this, { home, recording, alarms, onChoose, onZoom, history: [], plots: [], row: 0 });
    const { positions, step } = recording;
    this.whole = [positions[0] - step / 2, positions.at(-1) + step / 2];
    this.view = { range: this.whole, alarm: null };
    home.onkeydown = (event) => this.press(event);
  }

  // With as much on either side as it lasts, so that the change is seen.
  showAlarm(alarm) {
    const margin = Math.max(alarm.to - alarm.from, 40 * this.recording.step);
    this.row = nearestRow(this.recording, alarm.from);
    this.show(alarm.from - margin, alarm.to + margin, alarm);
  }

  show(from, to, alarm = this.view.alarm) {
    const [first, last] = this.whole, span = Math.min(last - first, Math.max(FEWEST_ROWS * this.recording.step, to - from));
    const start = Math.max(first, Math.min(last - span, (from + to - span) / 2)), view = { range: [start, start + span], alarm };
    if (this.plots.length && (alarm !== this.view.alarm || String(view.range) !== String(this.view.range))) this.history.push(this.view);
    this.view = view;
    this.draw();
  }

  back() {
    this.view = this.history.pop() ?? this.view;
    this.draw();
  }

  clear() {
    for (const plot of this.plots.splice(0)) plot.destroy();
    this.home.replaceChildren();
  }

  // The alarm's channels, each with its causes, then the score, and then the rest.
  series() {
    const { channels, scores, threshold } = this.recording, found = new Map(), named = this.view.alarm?.channels ?? [];
    for (const at of named.length ? named : [0]) {
      found.set(at, { ...channels[at], role: "main", isNamed: named.includes(at) });
      for (const cause of channels[at].causes) {
        if (!found.has(cause)) found.set(cause, { ...channels[cause], role: "cause", about: `explains ${channels[at].name}` });
      }
    }
    found.set("score", { name: "Score", about: "unusual above the dashed line", values: scores, limits: [threshold], role: "score" });
    channels.forEach((own, at) => found.has(at) || found.size > MOST_PANELS || found.set(at, { ...own, role: "other" }));
    return [...found.values()];
  }

  draw(width = this.home.clientWidth) {
    // The page would jump while the charts are away.
    this.home.style.minHeight = `${this.home.offsetHeight}px`;
    this.clear();
    const series = this.series(), { range } = this.view, rows = this.rowsIn(range), everything = this.rowsIn(this.whole);
    const overview = { name: series[0].name, values: series[0].values, states: series[0].states, about: "whole recording", role: "overview" };
    const panels = [this.layOut(overview, everything, this.whole), ...series.map((own) => this.layOut(own, rows, range))];
    this.width = width;
    this.left = Math.ceil(Math.max(...panels.flatMap(({ ticks }) => ticks.map(([, label]) => textWidth(label))), 20)) + 10;
    this.drawPanel(panels[0], true);
    const top = element(this.home, "div", "", "moment");
    this.moment = element(top, "output");
    this.drawLanes();
    this.panels = panels.slice(1).map((panel, at) => this.drawPanel(panel, at === 0 || at === series.length - 1));
    this.home.style.minHeight = "";
    // uPlot lays a chart out after the present task.
    queueMicrotask(() => this.point(this.row));
    this.onZoom(this);
  }

  // Those in a range and one beyond each end, with -1 for each gap, and their positions.
  rowsIn([from, to]) {
    const { positions, gaps } = this.recording, rows = [], xs = [], stop = Math.min(placeOf(positions, to) + 1, positions.length);
    const first = Math.max(placeOf(positions, from) - 1, 0);
    for (let row = first, gap = 0; row < stop; row++) {
      let isAfterGap = false;
      for (; gaps[gap] < positions[row]; gap += 2) isAfterGap = row > first;
      if (isAfterGap) {
        rows.push(-1);
        xs.push((positions[row - 1] + positions[row]) / 2);
      }
      rows.push(row);
      xs.push(positions[row]);
    }
    return { rows, xs };
  }

  layOut(series, { rows, xs }, range) {
    const { values, expected, widths, states, role } = series;
    // A sensor that reports now and then is drawn through its readings, as uPlot does for undefined. An outage is left open.
    const pauses = values.reduce((count, value, at) => count + (Number.isNaN(value) && !Number.isNaN(values[at - 1])), 0);
    const missing = pauses > Math.max(MANY_GAPS, values.length / 100) ? undefined : null;
    const line = (valueAt) => rows.map((row) => (row < 0 ? null : Number.isNaN(valueAt(row)) ? missing : valueAt(row)));
    const bands = expected ? [1, -1, 0].map((side) => line((row) => expected[row] + side * widths[row])) : [];
    const lines = [...bands, line((row) => values[row])];
    let [low, high] = role === "score" ? [Math.min(0, series.limits[0]), series.limits[0]] : [Infinity, -Infinity];
    // A band that is wide for a moment, as after a gap, must not flatten the readings.
    const usual = widths && Float64Array.from(rows, (row) => widths[row]).filter(Number.isFinite).sort();
    const reach = usual?.[Math.floor(0.9 * usual.length)];
    const edges = expected ? [1, -1].map((side) => line((row) => expected[row] + side * Math.min(widths[row], reach))) : [];
    for (const own of [...edges, lines.at(-1)]) for (const value of own) if (value != null) [low, high] = [Math.min(low, value), Math.max(high, value)];
    if (low > high) [low, high] = [0, 1];
    const margin = Math.max((high - low) / 12, Math.abs(high) * 1e-12) * (high > low) || Math.abs(high) / 20 || 1;
    const extent = [low - margin, high + margin], most = HEIGHTS[role] / 26;
    const named = states?.map((name, at) => [at, name.length > LONGEST_STATE ? `${name.slice(0, LONGEST_STATE - 1)}…` : name]);
    const ticks = named?.filter(([at]) => at >= low && at <= high && (at - low) % Math.ceil((high - low + 1) / (most + 1)) === 0);
    return { series, range, data: [xs, ...lines], extent, ticks: ticks ?? valueTicks(...extent, most) };
  }

  pixelOf(position, [from, to]) {
    return this.left + ((position - from) / (to - from)) * (this.width - this.left);
  }

  // Only those whose labels fit whole, and clear of each other.
  ticksAlong(range) {
    const most = Math.max(2, (this.width - this.left) / TICK_ROOM);
    let reached = 0;
    return (this.recording.isDated ? timeTicks : rowTicks)(this.recording, ...range, most).filter(([position, label]) => {
      const middle = this.pixelOf(position, range), half = textWidth(label) / 2 + 3;
      if (middle < this.left || middle - half < reached || middle + half > this.width) return false;
      reached = middle + half;
      return true;
    });
  }

  drawPanel({ series, range, data, extent, ticks }, hasAxis) {
    const panel = element(this.home, "div", "", `panel ${series.role}${series.isNamed ? " named" : ""}`), header = element(panel, "header");
    const title = element(header, "div");
    element(title, "h3", series.name);
    element(title, "span", [series.unit, series.about].filter(Boolean).join(", "), "about");
    const output = series.role === "overview" ? null : element(header, "output");
    if (output) output.ariaLive = series.isNamed ? "polite" : "off";
    const axis = (all, more) => ({
      ...{ font: FONT, stroke: FAINT, gap: 2, grid: { show: false }, ticks: { stroke: "#c5ccd6", width: 1, size: 4 } },
      ...{ splits: () => all.map(([place]) => place), values: () => all.map(([, label]) => label), filter: (_, own) => own, ...more },
    });
    const readings = data.at(-1), hidden = { stroke: "transparent", points: { show: false } };
    // A reading between two gaps has no line to show it.
    const alone = readings.flatMap((value, at) => (value != null && readings[at - 1] === null && readings[at + 1] === null ? [at] : []));
    const isClose = readings.length < this.width / 12 || !this.recording.isSeries;
    const points = { show: isClose, filter: () => (isClose ? null : alone), size: 4, fill: INK };
    const path = !this.recording.isSeries ? { paths: () => null } : series.states ? { paths: uPlot.paths.stepped({ align: 1 }) } : {};
    const plot = new uPlot(
      {
        width: this.width,
        height: HEIGHTS[series.role] + (hasAxis ? HEIGHTS.axis : 0),
        padding: [8, 0, hasAxis ? 0 : 8, 0],
        legend: { show: false },
        cursor: { show: false },
        scales: { x: { time: false, range }, y: { range: extent } },
        series: [{}, ...(series.expected ? [hidden, hidden, { ...hidden, stroke: BLUE }] : []), { stroke: INK, width: 1.2, points, ...path }],
        bands: series.expected ? [{ series: [1, 2], fill: FILLS.band }] : [],
        axes: [axis(this.ticksAlong(range), { show: hasAxis, size: HEIGHTS.axis, lineGap: 1.25 }), axis(ticks, { size: this.left })],
        hooks: { drawClear: [(own) => this.shade(own, series)] },
      },
      data,
      panel,
    );
    this.plots.push(plot);
    this.listen(plot.over, range, series.role === "overview");
    return { series, output, cursor: output && element(plot.over, "div", "", "cursor tools") };
  }

  // A bar for each alarm in view. Those that overlap get lanes of their own.
  drawLanes() {
    const { range, alarm: chosen } = this.view, half = this.recording.step / 2, lanes = element(this.home, "div", "", "lanes"), ends = [];
    for (const alarm of this.alarms.filter((own) => own.to >= range[0] && own.from <= range[1]).sort((a, b) => a.from - b.from)) {
      const free = ends.findIndex((end) => end < alarm.from), lane = free >= 0 ? free : Math.min(ends.length, MOST_LANES - 1);
      ends[lane] = Math.max(alarm.to, ends[lane] ?? -Infinity);
      const left = Math.min(this.width - LEAST_BAR, Math.max(this.left, this.pixelOf(alarm.from - half, range)));
      const width = Math.max(LEAST_BAR, Math.min(this.width, this.pixelOf(alarm.to + half, range)) - left), names = alarm.names.join(", ");
      const bar = element(lanes, "button", textWidth(names) + 8 < width ? names : "", alarm.severity);
      Object.assign(bar, { title: alarm.heading, ariaLabel: alarm.heading, ariaPressed: alarm === chosen, tabIndex: -1, onclick: () => this.onChoose(alarm) });
      Object.assign(bar.style, { left: `${left}px`, width: `${width}px`, top: `${lane * HEIGHTS.lane}px` });
    }
    lanes.style.height = `${ends.length * HEIGHTS.lane}px`;
  }

  listen(surface, [from, to], isOverview) {
    const pixel = (event) => Math.min(surface.clientWidth, Math.max(0, event.clientX - surface.getBoundingClientRect().left));
    const position = (at) => from + (at / surface.clientWidth) * (to - from), box = element(surface, "div", "", "selection");
    const follow = (event) => isOverview || this.point(nearestRow(this.recording, position(pixel(event))));
    let start = null;
    surface.onpointerdown = (event) => {
      if (event.button) return;
      start = pixel(event);
      surface.setPointerCapture(event.pointerId);
      follow(event);
    };
    surface.onpointermove = (event) => {
      follow(event);
      if (start !== null) Object.assign(box.style, { left: `${Math.min(start, pixel(event))}px`, width: `${Math.abs(start - pixel(event))}px` });
    };
    surface.onpointercancel = () => ([start, box.style.width] = [null, 0]);
    surface.onpointerup = (event) => {
      const ends = [start ?? pixel(event), pixel(event)].sort((a, b) => a - b);
      surface.onpointercancel();
      if (ends[1] - ends[0] >= LEAST_DRAG) this.show(...ends.map(position));
    };
    surface.ondblclick = () => this.back();
  }

  press(event) {
    const leap = event.shiftKey ? 10 : 1, { row } = this;
    const next = { ArrowLeft: row - leap, ArrowRight: row + leap, Home: 0, End: Infinity }[event.key];
    if (event.key === "Escape") this.back();
    if (next === undefined) return;
    event.preventDefault();
    this.point(next);
  }

  // At a row in view. Inside a gap there is none, and it takes the one before.
  point(row) {
    const { positions, labels, scores, prefix } = this.recording, { range } = this.view;
    this.row = row = Math.max(0, Math.min(placeOf(positions, range[1]) - 1, Math.max(placeOf(positions, range[0]), row)));
    this.moment.textContent = prefix + labels[row] + (Number.isNaN(scores[row]) ? ", not checked" : "");
    for (const { series, output, cursor } of this.panels) {
      output.textContent = this.readout(series, row);
      cursor.style.left = `${Math.max(0, this.pixelOf(positions[row], range) - this.left)}px`;
    }
  }

  readout({ values, expected, widths, states }, row) {
    const value = values[row], reading = Number.isNaN(value) ? "no value" : (states?.[value] ?? String(value));
    if (!expected || Number.isNaN(expected[row])) return reading;
    const [low, high] = [-1, 1].map((side) => +(expected[row] + side * widths[row]).toFixed(decimalsOf(expected[row], widths[row])));
    return `${reading}, expected ${expected[row]} (${low} to ${high})`;
  }

  shade(plot, series) {
    const { ctx, bbox } = plot, { gaps, step } = this.recording, pixel = uPlot.pxRatio;
    const fill = (colour, from, to, least = pixel) => {
      const [left, right] = [from, to].map((at) => Math.min(Math.max(plot.valToPos(at, "x", true), 0), ctx.canvas.width));
      ctx.fillStyle = colour;
      ctx.fillRect(left, bbox.top, Math.max(right - left, least), bbox.height);
    };
    ctx.save();
    ctx.beginPath();
    ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
    ctx.clip();
    fill(FILLS.plot, ...this.whole);
    for (let at = 0; at < gaps.length; at += 2) fill(FILLS.gap, gaps[at], gaps[at + 1], 0);
    const isEverywhere = series.role === "overview" || series.role === "score";
    for (const alarm of this.alarms) {
      if (isEverywhere || !alarm.names.length || alarm.names.includes(series.name) || alarm === this.view.alarm) fill(FILLS.alarm, alarm.from - step / 2, alarm.to + step / 2);
    }
    if (series.role === "overview" && String(this.view.range) !== String(this.whole)) fill(FILLS.view, ...this.view.range, 3 * pixel);
    ctx.fillStyle = RED;
    for (const limit of series.limits ?? []) {
      const y = plot.valToPos(limit, "y", true);
      for (let x = bbox.left; x < bbox.left + bbox.width; x += 9 * pixel) ctx.fillRect(x, y, 5 * pixel, pixel);
    }
    ctx.restore();
  }
}

// As many as any of these was rounded to.
function decimalsOf(...numbers) {
  let decimals = 0;
  while (decimals < 20 && numbers.some((number) => +number.toFixed(decimals) !== number)) decimals++;
  return decimals;
}
