// The graph's JSON, and what can be read from it. The viewer's other files follow this one:
//   layout   which boxes are shown, and where      camera   panning and zooming
//   draw     the boxes and edges                   panel    the text below them
//   viewer   the controls
/* exported users, output, passOrder, firstBad, countBad, sizeOf, brief, spelledOut, titleOf, partsOf, scopeOf, element, add */

/**
 * @typedef {{min: number|string, max: number|string, mean: number|string, norm: number|string, non_finite: number}} Summary
 * @typedef {number | string | Summary | null | unknown[]} Numbers
 * @typedef {{id: number, op: string, name: string, inputs: number[], shape: number[], dtype: string, value: Numbers,
 *            grad: Numbers, scope?: string, flows?: Numbers[], slopes?: Numbers[]}} GraphNode
 */

/** @param {string} id */
function element(id) {
  return /** @type {HTMLInputElement} */ (document.getElementById(id));
}

/**
 * Adds an element. Users' text only ever goes into text nodes.
 * @param {Element} parent @param {string} tag @param {Record<string, string|number>} attributes @param {string} text
 */
function add(parent, tag, attributes = {}, text = "") {
  const child = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, String(value));
  child.textContent = text;
  return parent.appendChild(child);
}

/** @type {{nodes: GraphNode[], output: number, first_non_finite?: {node: number, in: string, message: string}}} */
const { nodes, output, first_non_finite: firstBad } = JSON.parse(element("graph").textContent ?? "");

/** @type {number[][]} */
const users = nodes.map(() => []);
for (const node of nodes) {
  for (const input of node.inputs) if (users[input].at(-1) !== node.id) users[input].push(node.id);
}

/** The backward pass, without the plain numbers, whose gradients nobody asks for. */
const passOrder = nodes.filter((node) => node.grad !== null && (node.op !== "constant" || node.shape.length > 0)).reverse();

/** @param {Numbers} numbers @returns {number[]} */
function flat(numbers) {
  return /** @type {unknown[]} */ ([numbers]).flat(64).map(Number);
}

/** @param {Numbers} numbers @returns {numbers is Summary} */
function isSummary(numbers) {
  return typeof numbers === "object" && numbers !== null && !Array.isArray(numbers);
}

/** @param {Numbers} numbers */
function countBad(numbers) {
  if (numbers === null || typeof numbers === "number") return 0;
  return isSummary(numbers) ? numbers.non_finite : flat(numbers).filter((x) => !Number.isFinite(x)).length;
}

/** @param {GraphNode} node */
function sizeOf(node) {
  return node.shape.reduce((size, length) => size * length, 1);
}

/** Every digit before the point is shown, since zeros in their place would look exact. @param {number} x @param {number} digits */
function rounded(x, digits) {
  const size = Math.abs(x);
  if (size >= 1e7 || (size < 1e-3 && size > 0)) return x.toExponential(digits - 1).replace(/\.?0*e/, "e");
  return String(Number(x.toPrecision(Math.max(digits, size.toFixed(0).length))));
}

/** A scalar, or a tensor's range. @param {Numbers} numbers */
function brief(numbers) {
  if (numbers === null) return "none";
  const all = isSummary(numbers) ? [Number(numbers.min), Number(numbers.max)] : flat(numbers);
  if (all.length <= 1) return all.length === 1 ? rounded(all[0], 5) : "empty";
  if (countBad(numbers) > 0) return `${countBad(numbers)} not finite`;
  const least = all.reduce((a, b) => Math.min(a, b));
  const greatest = all.reduce((a, b) => Math.max(a, b));
  return least === greatest ? `all ${rounded(least, 3)}` : `${rounded(least, 3)} to ${rounded(greatest, 3)}`;
}

/** Every number, or the summary. @param {Numbers} numbers @param {string} dtype @returns {string} */
function spelledOut(numbers, dtype) {
  if (numbers === null) return "none";
  if (isSummary(numbers)) {
    return Object.entries(numbers).map(([key, x]) => `${key.replace("_", "-")} ${rounded(Number(x), 7)}`).join("\n");
  }
  if (!Array.isArray(numbers)) return rounded(Number(numbers), dtype === "f32" ? 7 : 15);
  if (Array.isArray(numbers[0])) return numbers.map((row) => spelledOut(/** @type {Numbers} */ (row), dtype)).join("\n");
  return `[${numbers.map((x) => rounded(Number(x), 6)).join(", ")}]`;
}

/** @param {GraphNode} node */
function titleOf(node) {
  return node.name || node.op;
}

/** What a node's users send it, in the order of the pass. @param {GraphNode} node */
function partsOf(node) {
  return users[node.id]
    .flatMap((from) => nodes[from].inputs.flatMap((input, k) => {
      const flow = nodes[from].flows?.[k] ?? null;
      return input === node.id && flow !== null ? [{ from, flow }] : [];
    }))
    .reverse();
}

/** A parameter named after the scope that uses it, as layer1.weight is, counts as part of it. @param {GraphNode} node */
function scopeOf(node) {
  if (node.op !== "parameter") return node.scope ?? "";
  const scope = nodes[users[node.id][0]]?.scope ?? "";
  return node.name.startsWith(`${scope.split("/").at(-1)}.`) ? scope : "";
}
