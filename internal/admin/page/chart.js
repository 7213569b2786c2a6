import { span } from "./format.js";

function shape(tag, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 3, 4, 6, 10].find((step) => step * power >= value);
}

// drawChart plots the named fields of samples against their time, in seconds.
export function drawChart(id, samples, fields, format, leastTop) {
  const svg = document.getElementById(id);
  const [left, right, top, bottom] = [64, svg.clientWidth, 6, svg.clientHeight - 18];
  const now = samples.at(-1)?.time ?? 0;
  const range = 60 * Math.max(1, Math.ceil((now - (samples[0]?.time ?? now)) / 60));
  const highest = roundUp(Math.max(leastTop, ...samples.flatMap((s) => fields.map((field) => s[field]))));
  const x = (time) => right - ((now - time) / range) * (right - left);
  const y = (value) => bottom - (value / highest) * (bottom - top);

  svg.replaceChildren(
    ...[0, highest / 2, highest].flatMap((value) => [
      shape("line", { x1: left, x2: right, y1: y(value), y2: y(value) }),
      shape("text", { x: left - 8, y: y(value) + 4, "text-anchor": "end" }, format(value)),
    ]),
    shape("text", { x: left, y: bottom + 16 }, `${span(range)} ago`),
    shape("text", { x: right, y: bottom + 16, "text-anchor": "end" }, "now"),
  );
  if (samples.length < 2) return;
  fields.forEach((field, i) => {
    if (i > 0 && !samples.some((s) => s[field])) return;
    const points = samples.map((s) => `${x(s.time)},${y(s[field])}`).join(" ");
    const tone = ["first", "second"][i];
    svg.append(
      shape("polygon", { class: tone, points: `${x(samples[0].time)},${bottom} ${points} ${right},${bottom}` }),
      shape("polyline", { class: tone, points }),
    );
  });
}
