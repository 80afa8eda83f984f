"use strict";
// Draws the envelopes that html_report.py embeds. Positions along the axis count bins of `step` rows.
const data = JSON.parse(document.getElementById("data").textContent);
const canvas = document.getElementById("chart");
const pen = canvas.getContext("2d");
const LEFT = 76, RIGHT = 8, TITLE = 22, AXIS = 26, FEWEST_BINS = 20;
const INK = "#1c2430", FAINT = "#55606e", ALARM = "#b2182b", SCORE = "#2166ac";

function floats(base64) {
  return new Float32Array(Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0)).buffer);
}

const flagged = floats(data.flagged);
const bins = flagged.length;
let nextTop = 0;
const panels = data.series.map((series, index) => {
  const low = floats(series.low), height = index ? 58 : 130, top = nextTop + TITLE;
  nextTop = top + height + (index ? 0 : AXIS);
  return { ...series, low, high: series.high ? floats(series.high) : low, top, height, isScore: !index };
});
const HEIGHT = nextTop + AXIS;
let first = 0, last = bins, pointer = null, dragStart = null;

const width = () => canvas.clientWidth - LEFT - RIGHT;
const xOf = (bin) => LEFT + ((bin - first) / (last - first)) * width();
const binAt = (x) => Math.min(last - 1, Math.max(first, Math.floor(first + ((x - LEFT) / width()) * (last - first))));
const timeOf = (bin) => data.labels[bin] ?? `row ${(bin * data.step).toLocaleString("en")}`;

function number(value, digits = 4) {
  if (Number.isNaN(value)) return "missing";
  const size = Math.abs(value);
  return size >= 1e10 || (size && size < 1e-4) ? value.toExponential(digits - 2) : String(+value.toPrecision(digits));
}

function text(words, x, y, align, colour, most) {
  pen.textAlign = align;
  pen.fillStyle = colour;
  pen.fillText(words, x, y, most);
}

function range(panel) {
  let low = Infinity, high = -Infinity;
  for (let bin = first; bin < last; bin++) {
    if (panel.low[bin] < low) low = panel.low[bin];
    if (panel.high[bin] > high) high = panel.high[bin];
  }
  if (!panel.isScore) return [low, high];
  const threshold = data.threshold - panel.offset;
  return [Math.min(low, threshold), Math.max(high, threshold)];
}

// Far above the threshold the score's scale turns logarithmic, so that one huge peak does not flatten the rest.
function scale(panel, low, high) {
  const unit = data.threshold - panel.offset - low || 1;
  const bend = (value) => (panel.isScore ? Math.asinh((value - low) / unit) : value - low);
  const span = bend(high);
  return (value) => panel.top + panel.height - 3 - (span ? bend(value) / span : 0.5) * (panel.height - 6);
}

function trace(panel, yOf) {
  const stride = Math.max(1, Math.floor((last - first) / width()));
  let joined = false;
  pen.beginPath();
  for (let start = first; start < last; start += stride) {
    let low = Infinity, high = -Infinity;
    for (let bin = start; bin < Math.min(start + stride, last); bin++) {
      if (panel.low[bin] < low) low = panel.low[bin];
      if (panel.high[bin] > high) high = panel.high[bin];
    }
    const x = xOf(Math.min(start + stride / 2, last));
    if (low <= high) {
      if (!joined) pen.moveTo(x - 0.5, yOf(low));
      pen.lineTo(x, yOf(low));
      pen.lineTo(x, yOf(high));
    }
    joined = low <= high;
  }
  pen.strokeStyle = panel.isScore ? SCORE : "#3d4754";
  pen.lineJoin = "round";
  pen.stroke();
}

function shade(panel) {
  pen.fillStyle = "#f5f7fa";
  pen.fillRect(LEFT, panel.top, width(), panel.height);
  pen.fillStyle = "rgba(240, 80, 55, 0.3)";
  for (const rows of data.alarms) {
    const [from, to] = rows.map((row) => Math.min(last, Math.max(first, row / data.step)));
    if (to > from) pen.fillRect(xOf(from), panel.top, Math.max(1, xOf(to) - xOf(from)), panel.height);
  }
  if (!panel.isScore) return;
  // By the share of rows flagged, or else a long series' rare flags would fill every pixel.
  const stride = Math.ceil((last - first) / width());
  for (let start = first; start < last; start += stride) {
    const stop = Math.min(start + stride, last), left = Math.round(xOf(start));
    const share = flagged.subarray(start, stop).reduce((sum, part) => sum + part, 0) / (stop - start);
    if (!share) continue;
    pen.fillStyle = `rgba(230, 130, 0, ${0.1 + 0.9 * Math.sqrt(share)})`;
    pen.fillRect(left, panel.top + panel.height - 4, Math.max(1, Math.round(xOf(stop)) - left), 4);
  }
}

function drawPanel(panel) {
  shade(panel);
  text(panel.name, LEFT, panel.top - 9, "left", INK, width() / 2);
  const [low, high] = range(panel);
  if (low > high) return;
  const yOf = scale(panel, low, high);
  // Enough digits to tell the two ends apart.
  const needed = Math.log10(Math.abs(high + panel.offset) / (high - low || Infinity));
  const digits = Math.min(10, Math.max(4, Math.ceil(needed) + 2));
  text(number(high + panel.offset, digits), LEFT - 6, panel.top + 6, "right", FAINT, LEFT - 8);
  text(number(low + panel.offset, digits), LEFT - 6, panel.top + panel.height - 6, "right", FAINT, LEFT - 8);
  trace(panel, yOf);
  if (panel.isScore) {
    pen.fillStyle = ALARM;
    for (let x = 0; x < width(); x += 9) pen.fillRect(LEFT + x, yOf(data.threshold - panel.offset), 5, 1);
    if (pointer === null) text(`- - threshold ${number(data.threshold)}`, LEFT + width(), panel.top - 9, "right", ALARM);
  }
  if (pointer !== null) {
    const bin = binAt(pointer);
    const ends = [panel.low[bin], panel.high[bin]].map((value) => number(value + panel.offset, digits));
    const when = panel.isScore ? `${timeOf(bin)}:  ` : "";
    text(when + [...new Set(ends)].join(" to "), LEFT + width(), panel.top - 9, "right", INK);
    pen.fillRect(xOf(bin + 0.5), panel.top, 0.6, panel.height);
  }
}

function drawAxis(y) {
  const room = Math.max(pen.measureText(timeOf(first)).width, pen.measureText(timeOf(last - 1)).width);
  const gaps = Math.max(1, Math.min(last - first - 1, Math.floor(width() / (1.5 * room + 24))));
  for (let tick = 0; tick <= gaps; tick++) {
    const bin = first + Math.round((tick * (last - 1 - first)) / gaps), x = xOf(bin + 0.5);
    text(timeOf(bin), x, y + 14, tick === 0 ? "left" : tick === gaps ? "right" : "center", FAINT);
    pen.fillRect(x, y, 1, 5);
  }
}

function draw() {
  const ratio = window.devicePixelRatio || 1;
  canvas.style.height = `${HEIGHT}px`;
  canvas.width = canvas.clientWidth * ratio;
  canvas.height = HEIGHT * ratio;
  pen.scale(ratio, ratio);
  pen.font = "12px system-ui, sans-serif";
  pen.textBaseline = "middle";
  panels.forEach(drawPanel);
  drawAxis(panels[0].top + panels[0].height);
  drawAxis(HEIGHT - AXIS);
  if (dragStart !== null && pointer !== null) {
    pen.fillStyle = "rgba(33, 102, 172, 0.15)";
    pen.fillRect(dragStart, TITLE, pointer - dragStart, HEIGHT - AXIS - TITLE);
  }
}

function show(from, to) {
  const span = Math.min(bins, Math.max(FEWEST_BINS, Math.round(to - from)));
  first = Math.min(bins - span, Math.max(0, Math.round((from + to - span) / 2)));
  last = first + span;
  draw();
}

// The new ends, in widths of the present view.
const MOVES = { earlier: [-0.5, 0.5], later: [0.5, 1.5], wider: [-1, 2], whole: [-bins, bins] };
for (const [id, [from, to]] of Object.entries(MOVES)) {
  document.getElementById(id).onclick = () => show(first + from * (last - first), first + to * (last - first));
}
for (const button of document.querySelectorAll("#alarms button")) {
  button.onclick = () => {
    const from = button.dataset.first / data.step, to = button.dataset.last / data.step;
    const margin = Math.max(60, to - from);
    show(from - margin, to + margin);
    document.querySelector(".bar").scrollIntoView();
  };
}
canvas.onpointerdown = (event) => {
  dragStart = event.offsetX;
  canvas.setPointerCapture(event.pointerId);
};
canvas.onpointerup = (event) => {
  if (dragStart === null) return;
  const [from, to] = [dragStart, event.offsetX].sort((a, b) => a - b);
  dragStart = null;
  if (to - from > 4) show(binAt(from), binAt(to) + 1);
};
canvas.onpointermove = (event) => { pointer = event.offsetX; draw(); };
canvas.onpointerleave = canvas.onpointercancel = () => { pointer = dragStart = null; draw(); };
canvas.ondblclick = () => show(0, bins);
window.onresize = draw;
draw();
