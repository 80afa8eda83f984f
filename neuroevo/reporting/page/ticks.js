
// Round places on an axis, and their labels.
const DAY = 86400, MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");
const CLOCK_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, DAY, 2 * DAY, 7 * DAY, 14 * DAY];

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5, 10].map((factor) => factor * power).find((step) => step >= least);
}

function multiples(from, to, step) {
  const first = Math.ceil(from / step), count = Math.floor(to / step) - first + 1;
  return Array.from({ length: count < 100 ? count : 0 }, (_, at) => (first + at) * step);
}

// With the digits that tell one tick from the next.
function valueTicks(low, high, most) {
  let step = roundStep((high - low) / most);
  if (multiples(low, high, step).length < 2) step = roundStep(step / 2.6);
  return multiples(low, high, step).map((value) => {
    const digits = Math.min(15, Math.max(1, Math.floor(Math.log10(Math.abs(value) / step || 1)) + 2));
    const rounded = +value.toPrecision(digits);
    const [plain, short] = [String(rounded), rounded.toExponential()];
    return [value, plain.length > Math.max(8, short.length) ? short : plain];
  });
}

// On the clock that the file's times were written in. Each label has two lines, and together they give the whole date.
function timeTicks(recording, from, to, most) {
  const least = (to - from) / most, offsetAt = (position) => recording.offsets[nearestRow(recording, position)];
  const step = least < 1 ? roundStep(least) : CLOCK_STEPS.find((own) => own >= least), offset = offsetAt(from);
  const monthOf = (seconds) => (new Date(1000 * seconds).getUTCFullYear() * 12 + new Date(1000 * seconds).getUTCMonth());
  const months = [1, 2, 3, 6].find((count) => 31 * DAY * count >= least) ?? 12 * Math.max(1, roundStep(least / (365 * DAY)));
  const locals = step
    ? multiples(from + offset, to + offset, step)
    : multiples(monthOf(from + offset), monthOf(to + offset), months).map((month) => Date.UTC(Math.floor(month / 12), month % 12) / 1000);
  return locals.map((local) => {
    const position = local - offsetAt(local - offset), time = new Date(Math.round(1000 * local));
    const [month, year] = [MONTHS[time.getUTCMonth()], time.getUTCFullYear()], day = `${time.getUTCDate()} ${month}`;
    if (!(step < DAY)) return [position, `${step ? day : month}\n${year}`];
    return [position, `${time.toJSON()?.slice(11, step < 1 ? 23 : step < 60 ? 19 : 16)}\n${day} ${year}`];
  });
}

// Without dates, a tick stands at a row and has that row's own label.
function rowTicks(recording, from, to, most) {
  const places = multiples(from, to, roundStep(Math.max((to - from) / most, recording.step)));
  return [...new Set(places.map((place) => nearestRow(recording, place)))].map((row) => [recording.positions[row], recording.labels[row]]);
}
