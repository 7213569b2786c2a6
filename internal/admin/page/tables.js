import { count, element, fill, plural, span } from "./format.js";

const phases = ["failed", "stale", "copying", "pending", "periodic", "live", "dropped"];
// Drawing no more than this keeps the page quick with thousands of tables.
const mostRows = 200;

export const inPhase = (tables, ...wanted) => tables.filter((t) => wanted.includes(t.state));

function altered(t) {
  const columns = Object.entries(t.altered_by_column ?? {}).sort(([, a], [, b]) => b - a).map(([name, n]) => `${name} ${count(n)}`);
  return `${plural(t.altered_values, "altered value")}${columns.length ? ` (${columns.join(", ")})` : ""}, see plumline.altered_values`;
}

function details(t, now, rate) {
  const notes = [];
  let bar = "";
  if (t.state === "copying" && t.rows_estimated) {
    // The number of rows is an estimate, and the key is built last.
    const percent = Math.min(99, Math.floor((100 * t.rows_copied) / t.rows_estimated));
    const left = t.rows_estimated - t.rows_copied;
    bar = Object.assign(element("progress", ""), { max: 100, value: percent });
    notes.push(`${percent}%`);
    if (rate > 0 && left > 0) notes.push(`${span(Math.ceil(left / rate))} left`);
  }
  if (t.reason) notes.push(t.reason);
  if (t.state !== "live" && t.as_of) notes.push(`rows are ${span((now - Date.parse(t.as_of)) / 1000)} old`);
  if (t.altered_values) notes.push(altered(t));
  if (t.differences) notes.push(`${plural(t.differences, "difference")} at the last verification`);
  return [bar, notes.join(" · ")];
}

// drawTables lists the tables that match the search, the most urgent first.
export function drawTables(tables, now, copyRate) {
  const counts = phases.map((phase) => [phase, inPhase(tables, phase).length]).filter(([, n]) => n);
  fill("counts", ...counts.map(([phase, n]) => element("span", `pill ${phase}`, `${count(n)} ${phase}`)));

  const words = document.getElementById("search").value.toLowerCase().split(/\s+/);
  const found = tables
    .filter((t) => words.every((word) => t.state === word || t.name.toLowerCase().includes(word)))
    .sort((a, b) => phases.indexOf(a.state) - phases.indexOf(b.state) || (a.name < b.name ? -1 : 1));
  fill("tables", ...found.slice(0, mostRows).map((t) =>
    element("tr", "",
      Object.assign(element("td", "", t.name), { title: t.target }),
      element("td", "", element("span", `pill ${t.state}`, t.state)),
      element("td", "wide quiet", ...details(t, now, copyRate(t))),
      ...[t.rows_copied, t.inserts, t.updates, t.deletes].map((n) => element("td", n ? "number" : "number quiet", count(n))))));
  if (found.length > mostRows) fill("rest", `${count(found.length - mostRows)} more; filter to find them.`);
  else fill("rest", found.length ? "" : tables.length ? "No table matches." : "No tables yet.");
}
