
// Marks, which the browser keeps, and saving them as the table that `neuroevo learn --verdicts` reads.
function offerVerdicts({ key, alarms }, cards) {
  const save = document.getElementById("save"), name = `neuroevo marks ${key}`;
  // Each maps an alarm's place in the list to its verdict: as it stands, and as it was last saved.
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

  const unsaved = () => cards.filter((_, at) => marks[at] !== saved[at]).length;

  function show() {
    cards.forEach((card, at) => {
      for (const button of card.querySelectorAll(".verdict button")) button.ariaPressed = marks[at] === button.value;
      card.querySelector(".unsaved").hidden = marks[at] === saved[at];
    });
    const count = Object.keys(marks).length, changes = unsaved();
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
    const rows = Object.entries(marks).map(([at, verdict]) => {
      const { machine, start, end } = alarms[at];
      return [machine, start, end, verdict, `from ${start} until ${end}`];
    });
    const from = alarms[0].machine ? 0 : 1, header = ["machine", "start", "end", "verdict", "reported"];
    const text = [header, ...rows].map((row) => `${row.slice(from).map(cell).join(",")}\n`).join("");
    // Without a byte order mark, a spreadsheet takes other letters for its own code page.
    return /[^\0-\x7f]/.test(text) ? `\ufeff${text}` : text;
  }

  if (!save) return;
  cards.forEach((card, at) => {
    for (const button of card.querySelectorAll(".verdict button")) {
      button.onclick = () => {
        if (marks[at] === button.value) delete marks[at];
        else marks[at] = button.value;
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
