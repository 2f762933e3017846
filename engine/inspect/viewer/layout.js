// Picks the boxes to show, and places them in columns by their distance from the output.
/* global nodes, users, scopeOf */
/* exported fold, layOut, slotsIn, WIDTH, HEIGHT, COLUMN, GAP */

const WIDTH = 138, HEIGHT = 68, COLUMN = 178, GAP = 28, MOST_BOXES = 70;

/**
 * A node, or a folded scope; its id is that of its last node.
 * @typedef {{id: number, scope: string, members: number[]}} Box
 * @typedef {{x: number, y: number, height: number, next: Slot[]}} Slot
 * @typedef {{from: number, to: number, slots: Slot[]}} Edge
 */

/** Each node's box. @param {Set<string>} open the scopes that are not folded @returns {Box[]} */
function fold(open) {
  /** @type {Map<string, Box>} */
  const scopes = new Map();
  return nodes.map((node) => {
    const parts = scopeOf(node).split("/");
    const scope = parts.map((_, i) => parts.slice(0, i + 1).join("/")).find((path) => !open.has(path)) ?? "";
    const box = scopes.get(scope) ?? { id: node.id, scope, members: /** @type {number[]} */ ([]) };
    if (scope) scopes.set(scope, box);
    box.id = node.id;
    box.members.push(node.id);
    return box;
  });
}

/** The boxes nearest to the focus. @param {Box[]} boxOf @param {number} focus */
function neighbourhood(boxOf, focus) {
  const shown = new Set([boxOf[focus]]);
  const most = new Set(boxOf).size <= 2 * MOST_BOXES ? Infinity : MOST_BOXES;
  for (const box of shown) {
    for (const member of box.members) {
      const near = [...nodes[member].inputs.slice(0, most), ...(users[member].length > most ? users[member].slice(-3) : users[member])];
      for (const id of near) if (shown.size < most) shown.add(boxOf[id]);
    }
  }
  return [...shown].sort((a, b) => b.id - a.id);
}

/** Puts each slot level with its users, as far as the others in its column leave room. @param {Slot[]} column */
function stack(column) {
  /** @param {Slot} slot */
  const wanted = (slot) => slot.next.reduce((sum, user) => sum + user.y, 0) / Math.max(slot.next.length, 1);
  column.sort((a, b) => wanted(a) - wanted(b));
  /** Runs of touching slots, each centred on what its slots want. @type {{slots: Slot[], top: number, height: number}[]} */
  const runs = [];
  for (const slot of column) {
    let run = { slots: [slot], top: wanted(slot) - (slot.height + GAP) / 2, height: slot.height + GAP };
    for (let above = runs.at(-1); above && above.top + above.height > run.top; above = runs.at(-1)) {
      const slots = [...above.slots, ...run.slots];
      const top = (above.top * above.slots.length + (run.top - above.height) * run.slots.length) / slots.length;
      run = { slots, top, height: above.height + run.height };
      runs.pop();
    }
    runs.push(run);
  }
  for (let { slots, top } of runs) {
    for (const slot of slots) {
      slot.y = Math.round(top + (slot.height + GAP) / 2);
      top += slot.height + GAP;
    }
  }
}

/** An edge that skips columns gets a thin slot in each, and so goes around the boxes. @param {Box[]} boxOf @param {number} focus */
function layOut(boxOf, focus) {
  /** @type {Map<Box, Slot>} */
  const places = new Map();
  /** @type {Slot[][]} */
  const columns = [];
  /** @type {Edge[]} */
  const edges = [];
  /** @param {number} depth @param {number} height @param {Slot[]} next */
  const addSlot = (depth, height, next) => {
    const slot = { x: -depth * COLUMN, y: 0, height, next };
    (columns[depth] ??= []).push(slot);
    return slot;
  };
  for (const box of neighbourhood(boxOf, focus)) {
    /** @type {Map<Slot, {from: number, to: number}>} */
    const targets = new Map();
    for (const from of box.members) {
      for (const to of users[from]) {
        const slot = places.get(boxOf[to]);
        if (slot) targets.set(slot, { from, to });
      }
    }
    const depth = Math.max(0, ...[...targets.keys()].map((slot) => 1 - slot.x / COLUMN));
    const own = addSlot(depth, HEIGHT, []);
    const isHub = users[box.id].length > MOST_BOXES; // its far edges would bury the rest
    for (const [target, ends] of [...targets].filter(([slot]) => !isHub || depth + slot.x / COLUMN <= 2)) {
      const slots = [target];
      for (let d = 1 - target.x / COLUMN; d < depth; ++d) slots.unshift(addSlot(d, -GAP / 2, [slots[0]]));
      own.next.push(slots[0]);
      edges.push({ ...ends, slots: [own, ...slots] });
    }
    places.set(box, own);
  }
  for (const column of columns) stack(column.reverse());
  return { places, edges };
}

/** Where the boxes of an open scope are. @param {Map<Box, Slot>} places @param {string} scope */
function slotsIn(places, scope) {
  return [...places].filter(([box]) => `${scopeOf(nodes[box.id])}/`.startsWith(`${scope}/`)).map(([, slot]) => slot);
}
