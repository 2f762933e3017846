// Panning and zooming, by mouse, wheel and touch.
/* global element, WIDTH, HEIGHT */
/* exported centreOn, frame, isInView */

const camera = { x: 0, y: 0, zoom: 1 };
const canvas = element("canvas");
/** Inside another page, the wheel and one finger are left to scroll that page. */
const isEmbedded = window.parent !== window;

/** @param {Partial<typeof camera>} change */
function moveCamera(change) {
  Object.assign(camera, change);
  element("view").setAttribute("transform", `translate(${camera.x} ${camera.y}) scale(${camera.zoom})`);
}

/** @param {number} x @param {number} y */
function centreOn(x, y) {
  moveCamera({ x: canvas.clientWidth / 2 - x * camera.zoom, y: canvas.clientHeight / 2 - y * camera.zoom });
}

/** Whether a box is on the screen, with `room` for its inputs to the left. @param {Slot} slot @param {number} room */
function isInView(slot, room) {
  const x = slot.x * camera.zoom + camera.x, y = slot.y * camera.zoom + camera.y;
  return x >= room * camera.zoom && x + WIDTH * camera.zoom <= canvas.clientWidth && y >= 40 && y <= canvas.clientHeight - 40;
}

/** Shows these boxes, or the end nearest the output if that would take a zoom below `least`. @param {Slot[]} slots @param {number} least */
function frame(slots, least) {
  const xs = slots.map((slot) => slot.x), ys = slots.map((slot) => slot.y);
  const left = Math.min(...xs), right = Math.max(...xs) + WIDTH, top = Math.min(...ys), bottom = Math.max(...ys);
  const width = canvas.clientWidth - 30, height = canvas.clientHeight - 10, tall = bottom - top + HEIGHT + 44;
  camera.zoom = Math.max(least, Math.min(1.3, width / (right - left), height / tall));
  const fitsDown = tall * camera.zoom <= height + 1;
  centreOn(Math.max((left + right) / 2, right - width / 2 / camera.zoom), fitsDown ? (top + bottom) / 2 : slots[0].y);
}

/** The point of the screen stays where it is. @param {number} clientX @param {number} clientY @param {number} wanted */
function zoomAt(clientX, clientY, wanted) {
  const { left, top } = canvas.getBoundingClientRect();
  const factor = Math.min(4, Math.max(0.05, camera.zoom * wanted)) / camera.zoom;
  const x = clientX - left, y = clientY - top;
  moveCamera({ x: x + (camera.x - x) * factor, y: y + (camera.y - y) * factor, zoom: camera.zoom * factor });
}

/** The pointers that are down, each as it last moved. @type {Map<number, PointerEvent>} */
const pointers = new Map();

canvas.onpointerdown = (down) => {
  if (down.target !== canvas && down.pointerType === "mouse") return; // On a node, dragging selects its text.
  if (down.target === canvas) {
    down.preventDefault();
    canvas.focus({ preventScroll: true });
  }
  pointers.set(down.pointerId, down);
};
document.onpointerup = document.onpointercancel = (up) => pointers.delete(up.pointerId);
document.onpointermove = (now) => {
  const before = pointers.get(now.pointerId);
  if (!before) return;
  pointers.set(now.pointerId, now);
  const other = [...pointers.values()].find((pointer) => pointer !== now);
  if (other) {
    /** @param {PointerEvent} pointer */
    const spread = (pointer) => Math.max(1, Math.hypot(pointer.clientX - other.clientX, pointer.clientY - other.clientY));
    zoomAt(other.clientX, other.clientY, spread(now) / spread(before));
  } else {
    moveCamera({ x: camera.x + now.clientX - before.clientX, y: camera.y + now.clientY - before.clientY });
  }
};
canvas.addEventListener("wheel", (event) => {
  if (isEmbedded && !event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  zoomAt(event.clientX, event.clientY, Math.exp(-event.deltaY / 600));
}, { passive: false });

if (isEmbedded) {
  canvas.style.touchAction = "pan-y";
  element("wheel").textContent = "scroll with Ctrl";
}
