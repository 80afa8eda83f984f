
// Choosing a machine and an alarm. charts.py makes the data.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const cards = [...document.querySelectorAll(".alarm")];
// The width of portrait A4 within the usual margins.
const PRINT_WIDTH = 700;
let around = null, outline = null, drawn = null, onlyMachine = null, showsAll = false;

function floats(base64) {
  return new Float32Array(Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0)).buffer);
}

function drawRecording(at) {
  if (drawn === at) return;
  const recording = data.recordings[(drawn = at)], { step, hidden, machine } = recording;
  const series = recording.series.map((own, place) => {
    const read = (packed) => Array.from(floats(packed), (value) => (Number.isNaN(value) ? null : value + own.offset));
    const low = read(own.low);
    return { ...own, low, high: own.high ? read(own.high) : low, isScore: !place };
  });
  outline?.destroy();
  outline = new Panels(byId("outline"), { ...recording, first: 0, flagged: floats(recording.flagged), series });
  byId("machine").textContent = machine && ` of ${machine}`;
  byId("outline-note").textContent = [
    "Drag to zoom.",
    step > 1 && `Each point shows the lowest and highest of ${step.toLocaleString("en")} rows.`,
    hidden && `Channels behind the worst alarms come first, and ${hidden.toLocaleString("en")} more are not drawn.`,
  ].filter(Boolean).join(" ");
  for (const own of document.querySelectorAll(".learnt")) own.hidden = Number(own.dataset.recording) !== at;
}

function choose(card) {
  const alarm = card && data.alarms[card.dataset.alarm];
  for (const own of cards) own.querySelector(".choose").ariaPressed = own === card;
  around?.destroy();
  around = null;
  byId("chosen").hidden = !alarm?.window;
  if (!alarm) return;
  drawRecording(alarm.recording);
  const { threshold, alarms, step } = data.recordings[alarm.recording];
  if (!alarm.window) return outline.zoom(alarm.first / step - 30, alarm.stop / step + 30);
  byId("chosen").querySelector("h2").textContent = card.querySelector(".heading").textContent.replace(/^./, (first) => first.toUpperCase());
  byId("chosen").querySelector(".sentence").textContent = card.querySelector(".sentence").textContent;
  const [score, ...channels] = alarm.window.series;
  const named = channels.slice(0, alarm.named).map((own) => ({ ...own, isNamed: true }));
  const series = [...named, { ...score, isScore: true }, ...channels.slice(alarm.named)];
  around = new Panels(byId("around"), { ...alarm.window, step: 1, threshold, alarms, series });
  // uPlot lays a chart out after the present task.
  queueMicrotask(() => around?.point(alarm.first - alarm.window.first));
}

function listAlarms() {
  const own = cards.filter((card) => onlyMachine === null || Number(card.dataset.recording) === onlyMachine);
  const first = Number(byId("alarms").dataset.first), shown = new Set(showsAll ? own : own.slice(0, first));
  for (const card of cards) card.hidden = !shown.has(card);
  byId("no-alarms").hidden = own.length > 0;
  byId("more").hidden = own.length <= first;
  byId("more").textContent = showsAll ? `Show only the first ${first}` : `Show ${(own.length - first).toLocaleString("en")} more`;
  byId("every-machine").hidden = onlyMachine === null;
  byId("whose").textContent = onlyMachine === null ? "" : ` of ${data.recordings[onlyMachine].machine}`;
  return own;
}

function chooseMachine(at) {
  onlyMachine = at;
  for (const own of document.querySelectorAll("#machines button")) own.ariaPressed = Number(own.dataset.recording) === at;
  const [worst] = listAlarms();
  if (!worst) drawRecording(at ?? 0);
  choose(worst);
}

function resize(width) {
  for (const own of [around, outline]) own?.resize(width);
}

for (const card of cards) {
  card.querySelector(".choose").onclick = () => {
    choose(card);
    (around ?? outline).home.focus({ preventScroll: true });
    (around ? byId("chosen") : byId("outline")).scrollIntoView();
  };
}
for (const own of document.querySelectorAll("#machines button")) own.onclick = () => chooseMachine(Number(own.dataset.recording));
byId("every-machine").onclick = () => chooseMachine(null);
byId("more").onclick = () => {
  showsAll = !showsAll;
  listAlarms();
};
// The new ends, in widths of the present view.
const MOVES = { earlier: [-0.5, 0.5], later: [0.5, 1.5], closer: [0.25, 0.75], wider: [-0.5, 1.5], whole: [-1e9, 1e9] };
for (const [id, [from, to]] of Object.entries(MOVES)) {
  byId(id).onclick = () => {
    const [min, max] = outline.range;
    outline.zoom(min + from * (max - min), min + to * (max - min));
  };
}
window.addEventListener("resize", () => resize());
window.addEventListener("beforeprint", () => resize(PRINT_WIDTH));
window.addEventListener("afterprint", () => resize());
offerVerdicts(data);
chooseMachine(null);
