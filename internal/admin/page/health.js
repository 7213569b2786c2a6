import { count, element, fill, plural, span } from "./format.js";
import { inPhase } from "./tables.js";

// verdict returns the tone, the headline and the explanation of the most urgent thing to know.
function verdict(s, ready, now, copyRate) {
  const broken = inPhase(s.tables, "failed", "stale");
  const loading = inPhase(s.tables, "copying", "pending");
  if (s.state === "retrying") return ["bad", "Retrying", s.last_error];
  if (s.state === "stopped") return ["bad", "Stopped", s.last_error];
  if (s.state === "starting") return ["busy", "Starting", "Connecting to both ends."];
  if (s.state === "standby") return ["", "Standing by", "Another daemon runs this pipeline. This one takes over when it ends."];
  if (s.state === "paused") {
    const end = s.paused_until ? `for another ${span((Date.parse(s.paused_until) - now) / 1000)}` : "until plumline resume";
    return ["warning", "Paused", `The target is held steady ${end}.`];
  }
  if (broken.length) {
    const tone = broken.some((t) => t.state === "failed") ? "bad" : "warning";
    const headline = `${plural(broken.length, "table")} ${broken.length === 1 ? "needs" : "need"} attention`;
    return [tone, headline, broken.slice(0, 3).map((t) => `${t.name}: ${t.reason ?? t.state}`).join("\n")];
  }
  if (loading.length) {
    const left = loading.reduce((sum, t) => sum + Math.max(0, (t.rows_estimated ?? 0) - (t.state === "copying" ? t.rows_copied : 0)), 0);
    const time = copyRate > 0 ? `, ${span(Math.ceil(left / copyRate))} at this rate` : "";
    return ["busy", `Copying ${plural(loading.length, "table")}`, left ? `About ${count(left)} rows to go${time}.` : ""];
  }
  if (!ready) {
    const cause = s.apply_lag_seconds > s.read_lag_seconds ? "writing to the target" : s.position.lsn ? "reading the WAL" : "reading the binlog";
    return ["warning", `${span(s.lag_seconds)} behind`, `Most of the lag arises in ${cause}.`];
  }
  const periodic = inPhase(s.tables, "periodic").length;
  if (periodic) return ["good", "Healthy", `Every table follows the source, ${count(periodic)} of them by periodic copies.`];
  return ["good", "Healthy", "Every table is live and follows the source."];
}

export function drawVerdict(tone, headline, detail) {
  document.getElementById("health").className = `card ${tone}`;
  document.title = `${headline} · Plumline`;
  fill("verdict", headline);
  fill("detail", detail ?? "");
}

export function drawHealth(s, ready, now, copyRate) {
  drawVerdict(...verdict(s, ready, now, copyRate));
  const { file, offset, gtid, lsn } = s.position;
  const facts = [
    ...s.sources.map((source) => ["Source", source.name, source.version]),
    ["Target", s.target.name, [s.target.product, s.target.loader === "gpfdist" && "gpfdist"].filter(Boolean).join(" · ")],
    ["Position", lsn ?? (file ? `${file}:${offset}` : gtid), file && gtid],
    ...s.sources.filter((source) => source.slot).map(({ slot }) => ["WAL retained", `${count(slot.retained_bytes / 2 ** 20)} MiB`, slot.name]),
    ...s.sources.filter((source) => "retention_seconds" in source).map((source) => ["Binlog kept for", span(source.retention_seconds)]),
    ["Running for", span(Math.max(1, Math.round((now - Date.parse(s.started_at)) / 1000)))],
  ];
  fill("facts", ...facts.filter(([, value]) => value).map(([label, value, note]) =>
    element("div", "", element("dt", "", label), element("dd", "", value), element("dd", "quiet", note || ""))));
}
