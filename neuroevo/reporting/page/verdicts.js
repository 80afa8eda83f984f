
// Marking alarms real, false or planned, and saving the marks as the table that `neuroevo learn --verdicts` reads.
function offerVerdicts({ alarms, recordings }) {
  const verdicts = new Map(), save = document.getElementById("save");
  let isSaved = true;

  // A spreadsheet would run a cell that starts like a formula.
  function cell(text) {
    const guarded = /^[=+\-@\t\r]/.test(text) && !/^[-+][\d.,]+(e[-+]?\d+)?$/i.test(text) ? `'${text}` : text;
    return /[",;\r\n]/.test(guarded) ? `"${guarded.replaceAll('"', '""')}"` : guarded;
  }

  function table() {
    const rows = [...verdicts].map(([at, verdict]) => {
      const { recording, start, end } = alarms[at];
      return [recordings[recording].machine, start, end, verdict];
    });
    const from = recordings[0].machine ? 0 : 1;
    return [["machine", "start", "end", "verdict"], ...rows].map((row) => `${row.slice(from).map(cell).join(",")}\n`);
  }

  for (const button of document.querySelectorAll(".verdict button")) {
    button.onclick = () => {
      const at = Number(button.closest(".alarm").dataset.alarm);
      if (verdicts.get(at) === button.value) verdicts.delete(at);
      else verdicts.set(at, button.value);
      for (const own of button.parentNode.children) own.ariaPressed = verdicts.get(at) === own.value;
      isSaved = save.disabled = !verdicts.size;
      document.getElementById("marked").textContent = `${verdicts.size} marked.`;
    };
  }
  if (!save) return;
  save.onclick = () => {
    const href = URL.createObjectURL(new Blob(table(), { type: "text/csv" }));
    Object.assign(document.createElement("a"), { href, download: "verdicts.csv" }).click();
    document.getElementById("marked").textContent = `${verdicts.size} saved as verdicts.csv, for neuroevo learn --verdicts.`;
    isSaved = true;
  };
  window.addEventListener("beforeunload", (event) => isSaved || event.preventDefault());
}
