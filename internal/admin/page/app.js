import { drawChart } from "./chart.js";
import { compact, count, element, fill, span } from "./format.js";
import { drawHealth, drawVerdict } from "./health.js";
import { drawTables } from "./tables.js";

const pollSeconds = 2;
const chartSeconds = 600;
// Rows are counted by the chunk, so a copy's rate has to span several.
const rateSeconds = 30;

let latest; // the last answer: status, ready, time, and now by the daemon's clock
let samples = [];
let copies = []; // recent answers, each with rows_copied by the name of a table that was copying

function record(answer) {
  const { status, time } = answer;
  const before = new Map(latest?.status.tables.map((t) => [t.name, t]));
  const changes = (t) => t.inserts + t.updates + t.deletes;
  const growth = (of) =>
    status.tables.reduce((sum, t) => sum + (before.has(t.name) ? Math.max(0, of(t) - of(before.get(t.name))) : 0), 0);
  if (latest) {
    const seconds = time - latest.time;
    samples.push({ time, lag: status.lag_seconds, changed: growth(changes) / seconds, copied: growth((t) => t.rows_copied) / seconds });
  }
  copies.push({ time, rows: new Map(status.tables.filter((t) => t.state === "copying").map((t) => [t.name, t.rows_copied])) });
  samples = samples.filter((s) => time - s.time < chartSeconds);
  copies = copies.filter((c) => time - c.time < rateSeconds);
  latest = answer;
}

function copyRate(table) {
  const first = copies.find((c) => c.rows.has(table.name));
  return first && first.time < latest.time ? (table.rows_copied - first.rows.get(table.name)) / (latest.time - first.time) : 0;
}

function drawEvents(events) {
  document.getElementById("no-events").hidden = events.length > 0;
  fill("events", ...events.toReversed().map((e) =>
    element("tr", "",
      element("td", "quiet", new Date(e.time).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" })),
      element("td", "", element("span", `pill ${e.kind}`, e.kind)),
      element("td", "", e.table ?? ""),
      element("td", "wide", e.message))));
}

function drawFigures() {
  if (!latest) return;
  const { status, now } = latest;
  const last = samples.at(-1);
  fill("lag", span(status.lag_seconds));
  fill("lag-parts", `${span(status.read_lag_seconds)} reading, ${span(status.apply_lag_seconds)} applying`);
  fill("rate", last ? count(last.changed + last.copied) : "–");
  fill("changed", `${count(last?.changed)} changed`);
  fill("copied", `${count(last?.copied)} copied`);
  drawChart("lag-chart", samples, ["lag"], span, 0.1);
  drawChart("rate-chart", samples, ["changed", "copied"], compact, 10);
  drawTables(status.tables, now, copyRate);
}

async function ask() {
  const response = await fetch("overview", { signal: AbortSignal.timeout(10_000) });
  const { ready, ...status } = await response.json();
  return { status, ready, time: Date.now() / 1000, now: Date.parse(response.headers.get("Date")) };
}

async function poll() {
  const answer = await ask().catch(() => null);
  setTimeout(poll, pollSeconds * 1000);
  document.querySelector("main").classList.toggle("lost", !answer);
  if (!answer) {
    drawVerdict("bad", "The daemon does not answer", latest && `The figures are ${span(Math.round(Date.now() / 1000 - latest.time))} old.`);
    return;
  }
  record(answer);
  const recent = samples.filter((s) => answer.time - s.time < rateSeconds);
  fill("pipeline", answer.status.pipeline);
  drawHealth(answer.status, answer.ready, answer.now, recent.reduce((sum, s) => sum + s.copied / recent.length, 0));
  drawEvents(answer.status.events);
  drawFigures();
}

document.getElementById("search").addEventListener("input", drawFigures);
addEventListener("resize", drawFigures);
poll();
