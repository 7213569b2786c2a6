const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

export const count = (n) => whole.format(n ?? 0);
export const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format;
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

// span writes seconds in at most two units.
export function span(seconds) {
  if (seconds < 0.001) return "0 s";
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60) return `${+seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  const [size, large, part, small] =
    seconds < 3600 ? [60, "min", 1, "s"] : seconds < 86400 ? [3600, "h", 60, "min"] : [86400, "d", 3600, "h"];
  const rest = Math.floor((seconds % size) / part);
  return `${Math.floor(seconds / size)} ${large}` + (rest ? ` ${rest} ${small}` : "");
}

// element takes text only as text, since names and messages come from the databases.
export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

// fill leaves equal children alone, so that a selection survives while a message is being copied.
export function fill(id, ...children) {
  const parent = document.getElementById(id);
  children.forEach((child, i) => {
    const node = child instanceof Node ? child : new Text(child);
    const old = parent.childNodes[i];
    if (!old) parent.append(node);
    else if (!old.isEqualNode(node)) old.replaceWith(node);
  });
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
}
