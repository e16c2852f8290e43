// What has to be done within the page before and after real input.

/** An outcome, as `input.rs` reads it.
 * @template T
 * @typedef {{ok: T} | {covered: string} | {unfit: string} | "stale" | "hidden" | "disabled"} Answer */

/** Milliseconds without a change after which a page counts as still, and the most to wait for that. */
const [STILL, MAX_WAIT] = [60, 800];
/** How many of an element's texts are tried as places to click. */
const MAX_TEXTS = 50;
/** The types of field that take no plain keys, each with a value that fits. */
const PICKERS = new Map(Object.entries({
  date: "2030-12-31", time: "23:59", "datetime-local": "2030-12-31T23:59", month: "2030-12", week: "2030-W52",
  color: "#ff8800", range: "a number within its range and steps",
}));

let changedAt = -Infinity;
new MutationObserver(() => (changedAt = performance.now())).observe(document, {
  subtree: true,
  childList: true,
  characterData: true,
});

/** @param {number} milliseconds */
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Waits until the page has been drawn anew. A frame that is out of sight never is. */
const drawn = () =>
  Promise.race([new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve))), pause(250)]);

/** Waits until the document stops changing. One that has not changed costs one turn of its event loop.
 * @param {boolean} afterInput */
async function quiet(afterInput) {
  const deadline = performance.now() + MAX_WAIT;
  await (afterInput ? drawn() : pause(0));
  const left = () => Math.min(changedAt + STILL, deadline) - performance.now();
  while (left() > 0) await pause(left());
}

/** The element that is topmost at a point, as the tree around `node` sees it.
 * @param {Element} node @param {number} x @param {number} y @returns {Element | null} */
const topmost = (node, x, y) => node.getRootNode().elementFromPoint(x, y);

/** Whether `inner` is drawn as part of `outer`, which it may be by way of a slot.
 * @param {Element} outer @param {Element} inner @returns {boolean} */
function holds(outer, inner) {
  if (outer.contains(inner)) return true;
  const slots = [...outer.querySelectorAll("slot")];
  const isSlotted = (/** @type {Node} */ node) => node.contains(inner) || node.parentNode === inner;
  return slots.some((slot) => slot.assignedNodes({ flatten: true }).some(isSlotted));
}

/** @param {Element} cover @returns {Answer<never>} */
const coveredBy = (cover) => ({
  covered: `<${cover.localName}> ${quote(clip(labelOf(cover) || squeeze(contentOf(cover)), 80))}`,
});

/** The control within `target`, other than `node`, that would take a click on `hit`.
 * @param {Element} node @param {Element} target @param {Element} hit @param {number} x @param {number} y
 * @returns {Element | undefined} */
function rivalAt(node, target, hit, x, y) {
  let part = hit;
  for (let inner; (inner = shadowOf(part)?.elementFromPoint(x, y)) && inner.getRootNode() === shadowOf(part); ) part = inner;
  let rival;
  for (; part && part !== target; part = parentOf(part)) {
    // Slotted text is reported as its host, which is outside the target.
    if (part.contains(target) || shadowOf(part) === target.getRootNode()) break;
    // A widget may lay a native field, hidden from readers, over itself.
    const isOwn = part === node || part.control === node || part === node.control || (isField(part) && part.ariaHidden === "true");
    if (!isOwn && (isControl(part) || references.includes(numbers.get(part)))) rival ??= part;
  }
  return rival;
}

/** Points of the viewport to try, the likeliest first: on a diagonal, on the text, and then all over.
 * @param {Element} target @returns {Generator<[number, number]>} */
function* spots(target) {
  /** @param {Iterable<DOMRect>} boxes @param {number[][]} shares @returns {Generator<[number, number]>} */
  function* within(boxes, shares) {
    for (const box of boxes) {
      const [left, right] = [Math.max(box.left, 0), Math.min(box.right, innerWidth)];
      const [top, bottom] = [Math.max(box.top, 0), Math.min(box.bottom, innerHeight)];
      if (right <= left || bottom <= top) continue;
      for (const [across, down] of shares) yield [left + (right - left) * across, top + (bottom - top) * down];
    }
  }
  yield* within(target.getClientRects(), [[0.5, 0.5], [0.15, 0.15], [0.85, 0.85]]);
  const [texts, range] = [document.createTreeWalker(target, NodeFilter.SHOW_TEXT), new Range()];
  for (let count = 0; count < MAX_TEXTS && texts.nextNode(); count++) {
    range.selectNode(texts.currentNode);
    yield* within(range.getClientRects(), [[0.5, 0.5]]);
  }
  const steps = [0.5, 0.25, 0.75, 0.04, 0.96];
  yield* within(target.getClientRects(), steps.flatMap((down) => steps.map((across) => [across, down])));
}

/** A point in the viewport at which `target`, which is `node` or its label, is on top.
 * @param {Element} node @param {Element} target @param {boolean} isClick @returns {Answer<[number, number]>} */
function pointOn(node, target, isClick) {
  let cover, rival;
  for (const [x, y] of spots(target)) {
    const hit = topmost(target, x, y);
    if (!hit || !holds(target, hit)) {
      cover ??= hit;
      continue;
    }
    const other = isClick && rivalAt(node, target, hit, x, y);
    if (!other) return { ok: [x, y] };
    rival ??= other;
  }
  if (!rival) return cover ? coveredBy(cover) : "hidden";
  const name = numbers.has(rival) ? `@e${numbers.get(rival)}` : `<${rival.localName}>`;
  return { unfit: `was not clicked, since the click would go to ${name} within it; click that if you mean it` };
}

/** Scrolls to an element, and finds where to click it.
 * @param {number} number @param {boolean} isClick @returns {Promise<Answer<[number, number]>>} */
async function aim(number, isClick) {
  const node = element(number);
  if (!node) return "stale";
  if (isDisabled(node) || (node instanceof HTMLLabelElement && node.control && isDisabled(node.control))) return "disabled";
  if (!isDrawn(node)) return "hidden";
  if (isClick && node instanceof HTMLSelectElement) {
    return { unfit: `is a select box; give browser_type one of its options: ${optionsOf(node)}` };
  }
  // A styled checkbox is often out of sight behind its label.
  const targets = [node, ...(node.labels ?? [])];
  const find = () => {
    const answers = targets.map((target) => pointOn(node, target, isClick));
    return answers.find(({ ok }) => ok) ?? answers.find(({ unfit }) => unfit) ?? answers[0];
  };
  // A frame cannot tell whether it is in sight itself.
  for (const target of targets) {
    if ((window === window.top || target !== node) && find().ok) break;
    target.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
    await drawn();
  }
  return node.isConnected ? find() : "stale";
}

/** Turns a point in a frame into one in the document that holds it.
 * @param {number} number @param {[number, number]} point @returns {Promise<Answer<[number, number]>>} */
async function through(number, point) {
  await drawn();
  const frame = element(number);
  if (!frame) return "stale";
  const [box, style] = [frame.getBoundingClientRect(), getComputedStyle(frame)];
  const x = box.left + (frame.clientLeft + parseFloat(style.paddingLeft) + point[0]) * (box.width / frame.offsetWidth);
  const y = box.top + (frame.clientTop + parseFloat(style.paddingTop) + point[1]) * (box.height / frame.offsetHeight);
  const hit = Number.isFinite(x + y) && topmost(frame, x, y);
  return hit === frame ? { ok: [x, y] } : hit ? coveredBy(hit) : "hidden";
}

/** Tells the page of a value that was set without keys. @param {Element} field @returns {Answer<"set">} */
function announce(field) {
  // Later, so that a dialog which the page opens does not hold up this answer.
  setTimeout(() => ["input", "change"].forEach((type) => field.dispatchEvent(new Event(type, { bubbles: true, composed: true }))));
  return { ok: "set" };
}

/** @param {HTMLSelectElement} select @param {string} text @returns {Answer<"set">} */
function choose(select, text) {
  const options = [...select.options];
  const option =
    options.find(({ label }) => squeeze(label) === squeeze(text)) ??
    options.find(({ label, value }) => value === text || squeeze(label).toLowerCase() === squeeze(text).toLowerCase());
  if (!option) return { unfit: `has no such option; it has ${optionsOf(select)}` };
  if (isDisabled(option)) return { unfit: "has that option disabled; choose another" };
  select.focus();
  option.selected = !select.multiple || !option.selected;
  return announce(select);
}

/** Focuses a field and selects its text, or sets one that takes no keys.
 * @param {number} number @param {string} text @returns {Answer<"empty" | "filled" | "set">} */
function prepare(number, text) {
  const node = element(number);
  if (!node) return "stale";
  if (node instanceof HTMLSelectElement) return choose(node, text);
  const isText = isField(node) && !["button", "submit", "reset", "image", "file", "checkbox", "radio"].includes(node.type);
  if (!isText && !node.isContentEditable) return { unfit: "takes no text; use browser_click" };
  if (node.readOnly) return { unfit: "is read-only; try browser_click" };
  node.focus();
  if (PICKERS.has(node.type)) {
    const before = node.value;
    node.value = text;
    if (node.value === text.toLowerCase() || node.value === text) return announce(node);
    node.value = before;
    return { unfit: `does not take that value; give one like ${PICKERS.get(node.type)}` };
  }
  if (node.getRootNode().activeElement !== node) return { unfit: "did not keep the focus; try browser_click first" };
  if (node.type === "password") passwords.add(node);
  isText ? node.select() : getSelection().selectAllChildren(node);
  return { ok: (isText ? node.value : node.textContent) ? "filled" : "empty" };
}

/** How many characters a field holds and how many it was given, if it holds fewer.
 * @param {number} number @param {string} text @returns {[number, number] | null} */
function shortfall(number, text) {
  const node = element(number);
  if (!node || !isField(node)) return null;
  const [kept, given] = [[...node.value].length, [...text.replaceAll("\r\n", "\n")].length];
  return kept < given ? [kept, given] : null;
}

/** Every element that is drawn, in shadow roots too. @returns {Element[]} */
function everything() {
  const found = [];
  const visit = (/** @type {Node} */ node) => node instanceof Element && (found.push(node), eachChild(node, visit));
  visit(document.documentElement);
  return found;
}

/** Scrolls by most of a screen. Returns the position and its limit, or null if nothing moves.
 * @param {1 | -1} sign @returns {[number, number] | null} */
function scroll(sign) {
  const move = (/** @type {Element} */ box) => {
    const before = box.scrollTop;
    box.scrollBy({ top: sign * 0.8 * Math.min(box.clientHeight, innerHeight), behavior: "instant" });
    return box.scrollTop !== before;
  };
  const panes = () =>
    everything()
      .filter((box) => box.scrollHeight > box.clientHeight && /auto|scroll/.test(getComputedStyle(box).overflowY))
      .sort((one, other) => other.clientWidth * other.clientHeight - one.clientWidth * one.clientHeight);
  const page = document.scrollingElement;
  const moved = page && move(page) ? page : panes().find(move);
  return moved ? [Math.round(Math.abs(moved.scrollTop)), moved.scrollHeight - moved.clientHeight] : null;
}

/** @returns {string[]} */
function images() {
  const describe = (/** @type {HTMLImageElement} */ image) => {
    const source = image.currentSrc || image.src;
    const size = image.naturalWidth ? `${image.naturalWidth}x${image.naturalHeight}` : "not loaded";
    return `${clip(source, source.startsWith("data:") ? 30 : 2000)} ${size} ${quote(squeeze(image.alt))}`;
  };
  return [...new Set(everything().filter((node) => node instanceof HTMLImageElement && (node.currentSrc || node.src)).map(describe))];
}

/** @type {HTMLElement | undefined} */
let overlay;

/** Draws the references of the last outline over the page, or takes them away. @param {boolean} isShown */
function label(isShown) {
  overlay?.remove();
  if (!isShown) return;
  overlay = Object.assign(document.createElement("div"), { popover: "manual", ariaHidden: "true" });
  overlay.style.cssText = "all:initial;position:absolute;left:0;top:0;pointer-events:none";
  for (const number of references) {
    const box = element(number)?.getBoundingClientRect();
    if (!box?.width) continue;
    const [mark, tag] = [document.createElement("div"), document.createElement("div")];
    mark.style.cssText = `all:initial;position:absolute;outline:1px solid #d00;left:${box.left + scrollX}px;top:${box.top + scrollY}px;width:${box.width}px;height:${box.height}px`;
    tag.style.cssText = `all:initial;position:absolute;${box.top + scrollY < 12 ? "top" : "bottom"}:100%;padding:0 2px;background:#d00;color:#fff;font:bold 11px/12px sans-serif`;
    tag.textContent = `e${number}`;
    overlay.appendChild(mark).append(tag);
  }
  // As a popover, it lies above a modal dialog too.
  document.documentElement.appendChild(overlay).showPopover();
}
