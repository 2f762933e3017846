// The text below the graph: a node's numbers, or a step of the backward pass.
/* global nodes, output, passOrder, firstBad, sizeOf, brief, spelledOut, titleOf, partsOf, element, add, shown, gradientSoFar */
/* exported drawPanel */

const panel = element("panel");
const MOST_INPUTS = 8;

/** @param {GraphNode} node */
function describe(node) {
  const inputs = node.inputs.slice(0, MOST_INPUTS).map((id) => titleOf(nodes[id])).join(", ");
  const call = `${node.name ? `${node.name}: ` : ""}${node.op}${inputs ? `(${inputs})` : ""}`;
  add(panel, "h2", {}, `${call} · ${node.dtype} [${node.shape.join(", ")}] · node ${node.id}`);
  if (node.id === firstBad?.node) add(panel, "p", { class: "blame" }, firstBad.message);
  const sides = add(panel, "div", { class: "sides" });
  for (const [role, numbers] of Object.entries({ value: node.value, gradient: node.grad })) {
    const side = add(sides, "div");
    add(side, role === "value" ? "span" : "em", {}, role);
    add(side, "pre", { id: role }, spelledOut(numbers, node.dtype));
  }
}

/** How the chain rule gives what a node sends to its input number k. @param {GraphNode} node @param {number} k */
function chainRule(node, k) {
  const input = nodes[node.inputs[k]], slope = node.slopes?.[k];
  if (node.op === "sum") return `each of its ${sizeOf(input)} elements has the local slope 1, so each gets the gradient of its sum:`;
  if (slope === undefined) return `each of its elements gets the gradient of every element that it feeds, times the slope of ${node.op} between the two, added up:`;
  const twin = node.inputs.map((id) => nodes[id]).find((other) => other !== input && JSON.stringify(other.value) === JSON.stringify(slope));
  const product = `the gradient (${brief(node.grad)}) times the local slope (${twin ? `${titleOf(twin)}, ` : ""}${brief(slope)})`;
  const uses = sizeOf(node) / sizeOf(input);
  if (!(uses > 1)) return `${product} is`;
  return `${product}. ${sizeOf(input) > 1 ? "Each of its elements" : "It"} is used in ${uses} elements, so ${uses} such parts are added up:`;
}

/** @param {GraphNode} node */
function narrate(node) {
  add(panel, "h2", {}, `Step ${shown.step + 1} of ${passOrder.length}: ${titleOf(node)}`);
  add(panel, "p", {}, node.id === output
    ? "The pass starts at the output, whose slope with respect to itself is 1."
    : `All of its users have had their turn, so its gradient is complete: ${brief(node.grad)}.`);
  node.inputs.slice(0, MOST_INPUTS).forEach((id, k) => {
    const flow = node.flows?.[k] ?? null;
    if (flow === null || (nodes[id].op === "constant" && nodes[id].shape.length === 0)) return;
    const line = add(panel, "p", {}, `To ${titleOf(nodes[id])}: ${chainRule(node, k)} `);
    add(line, "em", {}, brief(flow));
    line.append(".");
    const arrived = partsOf(nodes[id]).filter((part) => part.from >= node.id);
    if (arrived.length < 2 || k < node.inputs.lastIndexOf(id)) return;
    const terms = `${arrived.length > 6 ? "… + " : ""}${arrived.slice(-6).map((part) => `(${brief(part.flow)})`).join(" + ")}`;
    line.append(` That node is used more than once, so the parts add up: ${terms} = ${gradientSoFar(nodes[id])}.`);
  });
}

function drawPanel() {
  panel.replaceChildren();
  panel.scrollTop = 0;
  if (shown.selected >= 0) return describe(nodes[shown.selected]);
  if (shown.step >= 0) return narrate(passOrder[shown.step]);
  add(panel, "p", {}, "Click a node for its numbers, or reach it with Tab and press Enter.");
  add(panel, "p", {}, passOrder.length > 0
    ? "Press → to follow the gradient back from the output, a node at a time."
    : "The output is not a scalar, so there are no gradients.");
}
