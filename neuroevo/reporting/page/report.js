
// Choosing a machine and an alarm. html_report.py makes the data.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const cards = [...document.querySelectorAll(".alarm")];
// The width of portrait A4 within the usual margins.
const PRINT_WIDTH = 700;
let charts = null, wanted = null, onlyMachine = null, showsAll = false;

cards.forEach((card, at) => Object.assign(data.alarms[at], { card, heading: card.querySelector(".heading").textContent }));

// One alarm of a recording, or all of it.
async function show(at, alarm) {
  const packed = data.recordings[at], request = (wanted = {});
  for (const own of document.querySelectorAll(".learnt")) own.hidden = Number(own.dataset.recording) !== at;
  byId("chosen").hidden = !packed.kept;
  if (!packed.kept) return;
  if (charts?.recording.machine !== packed.machine) {
    byId("charts").ariaBusy = true;
    const recording = await unpackedRecording(packed);
    if (request !== wanted) return;
    charts?.clear();
    charts = new Charts(byId("charts"), recording, data.alarms.filter((own) => own.recording === at), {
      onChoose: (own) => show(at, own),
      onZoom: describeView,
    });
  }
  if (alarm) charts.showAlarm(alarm);
  else charts.show(...charts.whole, null);
  byId("charts").ariaBusy = false;
}

function describeView({ view: { alarm }, history, recording: { machine, rows, kept, hidden } }) {
  for (const card of cards) card.querySelector(".choose").ariaPressed = card === alarm?.card;
  byId("chosen").querySelector("h2").textContent = alarm?.heading ?? `The readings${machine && ` of ${machine}`}`;
  byId("chosen").querySelector(".sentence").textContent = alarm?.card.querySelector(".sentence").textContent ?? "";
  byId("back").disabled = !history.length;
  const count = (number) => number.toLocaleString("en");
  byId("left-out").textContent = [
    kept < rows && `The page holds ${count(kept)} of the ${count(rows)} rows: those around the worst alarms, and elsewhere the highest and lowest readings.`,
    hidden && `It leaves out ${count(hidden)} of the channels.`,
  ].filter(Boolean).join(" ");
}

// Cards are put away by a class that paper ignores.
function listAlarms() {
  const own = data.alarms.filter((alarm) => onlyMachine === null || alarm.recording === onlyMachine);
  const first = Number(byId("alarms").dataset.first), shown = new Set(showsAll ? own : own.slice(0, first));
  for (const alarm of data.alarms) alarm.card.classList.toggle("folded", !shown.has(alarm));
  byId("no-alarms").classList.toggle("folded", own.length > 0);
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
  show(worst?.recording ?? at ?? 0, worst);
}

for (const alarm of data.alarms) {
  alarm.card.querySelector(".choose").onclick = async () => {
    await show(alarm.recording, alarm);
    byId("charts").focus({ preventScroll: true });
    byId("chosen").scrollIntoView();
  };
}
for (const own of document.querySelectorAll("#machines button")) own.onclick = () => chooseMachine(Number(own.dataset.recording));
byId("every-machine").onclick = () => chooseMachine(null);
byId("more").onclick = () => {
  showsAll = !showsAll;
  listAlarms();
};
// The new ends, in widths of the present view.
const MOVES = { earlier: [-0.5, 0.5], later: [0.5, 1.5], closer: [0.25, 0.75], wider: [-0.5, 1.5] };
for (const [id, ends] of Object.entries(MOVES)) {
  byId(id).onclick = () => {
    const [from, to] = charts.view.range;
    charts.show(...ends.map((share) => from + share * (to - from)));
  };
}
byId("whole").onclick = () => charts.show(...charts.whole);
byId("back").onclick = () => charts.back();

// A phone resizes as its address bar slides away, and only the width matters here.
window.addEventListener("resize", () => charts && charts.width !== byId("charts").clientWidth && charts.draw());
window.addEventListener("beforeprint", () => {
  for (const own of document.querySelectorAll("#warnings")) own.open = true;
  charts?.draw(PRINT_WIDTH);
});
window.addEventListener("afterprint", () => charts?.draw());
offerVerdicts(data, cards);
chooseMachine(null);
