
// Marks, which the browser keeps, and saving them as the table that `neuroevo learn --verdicts` reads.
function offerVerdicts({ key, alarms }, cards) {
  const save = document.getElementById("save"), name = `neuroevo marks ${key}`;
  // An alarm keeps its id when the report is made again with other alarms around it.
  const alike = alarms.map(({ machine, start, names }) => JSON.stringify([machine, start, names[0]]));
  const ids = alike.map((text, at) => text + alike.slice(0, at).filter((other) => other === text).length);
  // Each maps an id to its verdict: as it stands, and as it was last saved.
  let marks = {}, saved = {}, isKept = true;

  function recall() {
    try {
      ({ marks = {}, saved = {} } = JSON.parse(localStorage.getItem(name)) ?? {});
    } catch {
      isKept = false;
    }
    show();
  }

  function keep() {
    try {
      localStorage.setItem(name, JSON.stringify({ marks, saved }));
    } catch {
      isKept = false;
    }
    show();
  }

  const unsaved = () => ids.filter((id) => marks[id] !== saved[id]).length;

  function show() {
    cards.forEach((card, at) => {
      for (const button of card.querySelectorAll(".verdict button")) button.ariaPressed = marks[ids[at]] === button.value;
      card.querySelector(".unsaved").hidden = marks[ids[at]] === saved[ids[at]];
    });
    const count = ids.filter((id) => marks[id]).length, changes = unsaved();
    const risk = isKept ? "" : " This browser will not keep them.";
    save.disabled = !count && !changes;
    document.getElementById("marked").textContent = changes
      ? `${count} marked. ${changes} ${changes > 1 ? "changes are" : "change is"} not saved to a file.${risk}`
      : count
        ? `${count} marked, and saved as verdicts.csv.`
        : "Mark each as real, false or planned, to teach the detector.";
  }

  // A spreadsheet would run a cell that starts like a formula, also after a semicolon that it splits at.
  function cell(text) {
    const guarded = /^[=+\-@\t\r]/.test(text) && !/^[-+][\d.,]+(e[-+]?\d+)?$/i.test(text) ? `'${text}` : text;
    return /[",;\t\r\n]/.test(guarded) ? `"${guarded.replaceAll('"', '""')}"` : guarded;
  }

  // A spreadsheet may save a time without its seconds, but leaves the last column's text alone.
  function table() {
    const rows = alarms
      .map(({ machine, start, end }, at) => [machine, start, end, marks[ids[at]], `from ${start} until ${end}`])
      .filter((_, at) => marks[ids[at]]);
    const from = alarms[0].machine ? 0 : 1, header = ["machine", "start", "end", "verdict", "reported"];
    const text = [header, ...rows].map((row) => `${row.slice(from).map(cell).join(",")}\n`).join("");
    // Without a byte order mark, a spreadsheet takes other letters for its own code page.
    return /[^\0-\x7f]/.test(text) ? `\ufeff${text}` : text;
  }

  if (!save) return;
  cards.forEach((card, at) => {
    for (const button of card.querySelectorAll(".verdict button")) {
      button.onclick = () => {
        if (marks[ids[at]] === button.value) delete marks[ids[at]];
        else marks[ids[at]] = button.value;
        keep();
      };
    }
  });
  save.onclick = () => {
    const href = URL.createObjectURL(new Blob([table()], { type: "text/csv" }));
    Object.assign(document.createElement("a"), { href, download: "verdicts.csv" }).click();
    saved = { ...marks };
    keep();
  };
  // The same report may be open in another tab.
  window.addEventListener("storage", (event) => event.key === name && recall());
  window.addEventListener("beforeunload", (event) => isKept || !unsaved() || event.preventDefault());
  recall();
}
