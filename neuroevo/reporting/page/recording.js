
// One machine's rows, unpacked from what charts.py wrote.
async function inflated(base64) {
  const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
}

async function unpacked({ bytes, scale, areSteps }) {
  const planes = new Uint8Array(await inflated(bytes)), count = planes.length / 8, whole = new Uint8Array(planes.length);
  for (let byte = 0; byte < 8; byte++) for (let at = 0; at < count; at++) whole[8 * at + byte] = planes[byte * count + at];
  const numbers = new Float64Array(whole.buffer);
  if (areSteps) for (let at = 1; at < count; at++) numbers[at] += numbers[at - 1];
  return numbers.map((number) => number / scale);
}

async function unpackedRecording(packed) {
  const fill = async (from, names) => {
    const found = { ...from };
    await Promise.all(names.filter((name) => from[name]).map(async (name) => (found[name] = await unpacked(from[name]))));
    return found;
  };
  const recording = await fill(packed, ["positions", "offsets", "gaps", "scores"]);
  recording.labels = JSON.parse(new TextDecoder().decode(await inflated(packed.labels)));
  recording.channels = await Promise.all(packed.channels.map((own) => fill(own, ["values", "expected", "widths"])));
  return recording;
}

// The first place in a sorted array whose value is at least `value`.
function placeOf(sorted, value) {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

function nearestRow({ positions }, position) {
  const after = Math.min(placeOf(positions, position), positions.length - 1);
  return after && position - positions[after - 1] < positions[after] - position ? after - 1 : after;
}
