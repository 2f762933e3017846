// The controls.
/* global nodes, users, output, passOrder, firstBad, titleOf, scopeOf, element, fold, layOut, slotsIn, WIDTH */
/* global canvas, centreOn, frame, isInView, shown, turn, anyHidden, drawGraph, drawPanel */

const LEGIBLE_ZOOM = 0.85; // The smallest text is then 10 pixels high.
/** What the last search found, best first. @type {GraphNode[]} */
let matches = [];

/** Drawing replaces the boxes, so the keyboard's focus must be put back. */
function focusCurrent() {
  const box = canvas.querySelector(".node.selected") ?? canvas.querySelector(".node.active") ?? canvas;
  /** @type {HTMLElement} */ (box).focus({ preventScroll: true });
}

function draw() {
  const hadFocus = canvas.contains(document.activeElement);
  drawGraph();
  drawPanel();
  const hidden = nodes.length - [...shown.layout.places.keys()].reduce((count, box) => count + box.members.length, 0);
  const advice = hidden > 0 ? `; ${hidden.toLocaleString("en")} are hidden. Search, or click a node marked ···` : "";
  element("status").textContent = `${nodes.length.toLocaleString("en")} nodes${advice}`;
  element("previous").disabled = element("finish").disabled = shown.step < 0;
  element("next").disabled = shown.step + 1 >= passOrder.length;
  element("fold").textContent = shown.openScopes.size > 0 ? "Fold all" : "Unfold all";
  if (hadFocus) focusCurrent();
}

/** @param {number} least zoom */
function frameAll(least) {
  frame([...shown.layout.places.values()], least);
}

/** @param {Iterable<string>} openScopes @param {number} focus */
function refold(openScopes, focus) {
  shown.openScopes = new Set(openScopes);
  shown.boxOf = fold(shown.openScopes);
  shown.layout = layOut(shown.boxOf, focus);
}

/** @param {number} id */
function slotOf(id) {
  return /** @type {Slot} */ (shown.layout.places.get(shown.boxOf[id]));
}

/** Opens what hides a node, and brings it into view. @param {number} id @param {boolean} explore around it */
function reveal(id, explore) {
  const before = shown.layout;
  while (shown.boxOf[id].scope) refold([...shown.openScopes, shown.boxOf[id].scope], id);
  if (explore || anyHidden([id])) shown.layout = layOut(shown.boxOf, id);
  draw();
  const slot = slotOf(id);
  if (shown.layout !== before || !isInView(slot, nodes[id].inputs.length > 0 ? 170 : 0)) centreOn(slot.x + WIDTH / 2, slot.y);
}

/** @param {number} id */
function goTo(id, explore = true) {
  shown.selected = id;
  reveal(id, explore && shown.layout.places.size < new Set(shown.boxOf).size);
  focusCurrent();
}

/** @param {number} step */
function stepTo(step) {
  if (step < -1 || step >= passOrder.length) return;
  Object.assign(shown, { step, selected: -1 });
  if (step < 0) draw();
  else reveal(turn(), anyHidden(passOrder[step].inputs.slice(0, 8)));
}

/** @param {Box} box */
function openScope(box) {
  refold([...shown.openScopes, box.scope], box.id);
  shown.selected = box.id;
  draw();
  frame(slotsIn(shown.layout.places, box.scope), 0.3);
}

/** @param {string} scope */
function foldScope(scope) {
  const last = nodes.findLast((node) => `${scopeOf(node)}/`.startsWith(`${scope}/`))?.id ?? output;
  refold([...shown.openScopes].filter((other) => !`${other}/`.startsWith(`${scope}/`)), last);
  shown.selected = last;
  draw();
  centreOn(slotOf(last).x + WIDTH / 2, slotOf(last).y);
}

/** A click or a key on a box, or on the button of a scope. @param {Event} event */
function activate(event) {
  const { id, scope } = /** @type {HTMLElement} */ (/** @type {Element} */ (event.target).closest("[role=button]") ?? canvas).dataset;
  if (scope !== undefined) return foldScope(scope);
  if (id === undefined) return;
  const box = shown.boxOf[Number(id)];
  if (box.scope) openScope(box);
  else goTo(box.id, anyHidden([...nodes[box.id].inputs, ...users[box.id]]));
}

/** @param {number} place among the matches */
function showMatch(place) {
  if (matches.length > 0) goTo(matches[place % matches.length].id);
  else draw();
  element("status").prepend(matches.length > 0 ? `Match ${(place % matches.length) + 1} of ${matches.length} · ` : "No match · ");
}

/** Matches of the whole name come first. */
function search() {
  const query = element("search").value.trim().toLowerCase();
  /** @param {GraphNode} node */
  const isExact = (node) => Number(titleOf(node).toLowerCase() === query);
  matches = nodes.filter((node) => `${node.name}\n${node.op}\n${node.scope ?? ""}`.toLowerCase().includes(query))
    .sort((a, b) => isExact(b) - isExact(a));
  showMatch(0);
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const target = /** @type {Element} */ (event.target);
  if (target === element("search")) {
    if (event.key === "Enter") search();
    if (event.key === "Escape") focusCurrent();
    return;
  }
  const step = { ArrowRight: shown.step + 1, ArrowLeft: shown.step - 1, Escape: -1 }[event.key];
  const place = target.matches(".selected") ? matches.indexOf(nodes[shown.selected]) : -1;
  if (step !== undefined) stepTo(step);
  else if (event.key === "/") element("search").select();
  else if (event.key === "Enter" && place >= 0) showMatch(place + 1);
  else if (["Enter", " "].includes(event.key) && canvas.contains(target)) activate(event);
  else return;
  event.preventDefault();
}

document.onkeydown = onKey;
canvas.onclick = activate;
canvas.onkeyup = (event) => {
  const { id } = /** @type {HTMLElement} */ (event.target).dataset;
  const slot = event.key === "Tab" && id !== undefined ? slotOf(Number(id)) : undefined;
  if (slot && !isInView(slot, 0)) centreOn(slot.x + WIDTH / 2, slot.y);
};
element("next").onclick = () => stepTo(shown.step + 1);
element("previous").onclick = () => stepTo(shown.step - 1);
element("finish").onclick = () => stepTo(-1);
element("fit").onclick = () => frameAll(0);
element("fold").hidden = !nodes.some((node) => node.scope);
element("fold").onclick = () => {
  const paths = [...new Set(nodes.map(scopeOf))].flatMap((scope) => scope.split("/").map((_, i, parts) => parts.slice(0, i + 1).join("/")));
  refold(shown.openScopes.size > 0 ? [] : paths.filter(Boolean), output);
  stepTo(-1);
  frameAll(LEGIBLE_ZOOM);
};
if (firstBad) {
  element("bad").hidden = false;
  element("bad").textContent = `First ${firstBad.in} that is not finite: ${titleOf(nodes[firstBad.node]).slice(0, 30)}`;
  element("bad").onclick = () => goTo(firstBad.node);
}

if (new Set(shown.boxOf).size === 1 && shown.boxOf[0].scope) refold([shown.boxOf[0].scope], output);
draw();
frameAll(LEGIBLE_ZOOM);
