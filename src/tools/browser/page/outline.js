// The document as lines of text, indented by what holds them.

/** The roles that get a line, with their content below it. */
const GROUPS = words("alert alertdialog dialog form grid list main menu menubar navigation radiogroup table tablist tree");
const PICTURES = words("audio canvas img meter progressbar video");
const CELLS = words("cell columnheader gridcell rowheader");
const MAX_OPTIONS = 20;
const MAX_HOSTS = 200;

/** Unlike `crypto.randomUUID`, this works on a page that is not secure. */
const documentId = crypto.getRandomValues(new Uint32Array(2)).join();

/** The custom elements that the last outline met for the first time. @type {Element[]} */
let hosts = [];
/** @param {number} index */
const hostAt = (index) => hosts[index];

/** The references in the last outline. @type {number[]} */
let references = [];

/** What follows a control's reference: its state and its value.
 * @param {Element} node @param {string} role */
function stateOf(node, role) {
  const aria = (/** @type {string} */ name) => node.getAttribute(`aria-${name}`);
  const isOpen = node.localName === "summary" ? String(node.parentElement?.open) : aria("expanded");
  const isInput = node instanceof HTMLInputElement;
  const flags = [
    isInput && node.type !== "text" && role === "textbox" && node.type,
    (node.checked === true || aria("checked") === "true") && "checked",
    (node.indeterminate === true || aria("checked") === "mixed") && "mixed",
    aria("pressed") === "true" && "pressed",
    aria("selected") === "true" && "selected",
    isOpen === "true" && "expanded",
    isOpen === "false" && "collapsed",
    isDisabled(node) && "disabled",
    isField(node) && node.required && "required",
    (aria("invalid") === "true" || (isField(node) && node.matches(":user-invalid"))) && "invalid",
  ];
  const state = flags.filter(Boolean).map((flag) => ` ${flag}`).join("");
  if (node instanceof HTMLSelectElement) {
    return `${state} = ${quote([...node.selectedOptions].map((option) => option.label).join(", "))} of ${optionsOf(node)}`;
  }
  if (isInput && node.type === "password") passwords.add(node);
  const hasValue = isField(node) && !["button", "checkbox", "radio", "switch"].includes(role);
  const value = hasValue ? node.value : node.isContentEditable ? squeeze(node.innerText) : aria("valuenow");
  return value ? `${state} = ${passwords.has(node) ? "(hidden)" : quote(value)}` : state;
}

/** @param {HTMLSelectElement} select */
function optionsOf(select) {
  const labels = [...select.options].slice(0, MAX_OPTIONS).map((option) => squeeze(option.label));
  const more = select.options.length - labels.length;
  return labels.join(" | ") + (more ? ` | … ${more} more` : "");
}

/** Reads the document. New references count on from `last`, and the highest is returned too.
 * @param {number} last */
function outline(last) {
  /** @type {string[]} */
  const lines = [];
  /** @type {[number, number, number][]} */
  const frames = [];
  let [pending, depth, focus] = ["", 0, /** @type {number | null} */ (null)];
  [hosts, references] = [[], []];
  const [countItem, countCell] = [listCounter(), cellCounter()];
  /** A list item's number, which waits for the item's first line. */
  let marker = "";
  let focused = document.activeElement;
  while (focused && shadowOf(focused)?.activeElement) focused = shadowOf(focused).activeElement;

  /** @param {string} line */
  function push(line) {
    lines.push(" ".repeat(depth) + marker + line);
    marker = "";
  }

  /** Ends the run of text, and then adds `line`. @param {string} [line] */
  function emit(line) {
    const text = pending && restoreSpaces(squeeze(pending).replace(/^(\| ?)+$| \|$/, ""));
    pending = "";
    if (text) push(text);
    if (line) push(line);
  }

  /** @param {Element} node */
  function refer(node) {
    if (!numbers.has(node)) {
      numbers.set(node, ++last);
      elements.set(last, new WeakRef(node));
    }
    return numbers.get(node);
  }

  /** @param {string} role @param {string} name */
  const title = (role, name) => (name ? `${role} ${quote(name)}` : role);

  /** Adds `line`, and what `fill` adds below it. Says whether there was any.
   * @param {string} line @param {() => void} fill */
  function nest(line, fill) {
    emit(line);
    const count = lines.length;
    depth++;
    fill();
    emit();
    depth--;
    return lines.length > count;
  }

  /** @param {Element} node @param {string} role @param {() => void} descend */
  function control(node, role, descend) {
    const number = refer(node);
    references.push(number);
    if (node === focused) focus = number;
    const isLeaf = isField(node) || node.isContentEditable;
    const holdsMore = !isLeaf && holdsControls(node);
    const isNamedByText = !isLeaf && !holdsMore;
    // The text of an icon's button is often in a box without room.
    const name =
      labelOf(node) || (isNamedByText && squeeze(contentOf(node))) || hintOf(node) || (isNamedByText ? squeeze(node.innerText) : "");
    // A label stands in for its hidden checkbox.
    const box = node instanceof HTMLLabelElement && ["checkbox", "radio"].includes(node.control?.type) ? node.control : null;
    // The reference comes early, so that cutting a long line keeps it.
    const line = `${box?.type ?? role} @e${number}${name && ` ${quote(name)}`}${stateOf(box ?? node, box?.type ?? role)}`;
    holdsMore ? nest(line, descend) : emit(line);
  }

  /** @param {Element} node @param {boolean} isMute Whether its text is some control's name already.
   * @param {boolean} inPointer Whether its parent has the pointing cursor, which is inherited. */
  function visit(node, isMute, inPointer) {
    const style = styleIfShown(node);
    if (!style) return;
    const tag = node.localName;
    if (tag.includes("-") && !node.shadowRoot && !closedRoots.has(node) && hosts.length < MAX_HOSTS && node.matches(":defined")) {
      closedRoots.set(node, null);
      hosts.push(node);
    }
    const [isVisible, isPointer] = [style.visibility === "visible", style.cursor === "pointer"];
    const labelled = node instanceof HTMLLabelElement ? node.control : null;
    const isName = !!labelled && isDrawn(labelled);
    const read = () =>
      eachChild(node, (child) => {
        if (child.nodeType === Node.ELEMENT_NODE) return visit(child, isMute || isName, isPointer);
        if (child.nodeType !== Node.TEXT_NODE || !isVisible || isMute || isName) return;
        const spacing = style.whiteSpace;
        if (!/^(pre|break-spaces)/.test(spacing)) return void (pending += child.data);
        const text = spacing === "pre-line" ? child.data : keepSpaces(child.data);
        text.split("\n").forEach((part, index) => (index && emit(), (pending += part)));
      });
    const descend = () => {
      const marks = isVisible && !isMute && !isName && marksOf(node, style);
      // A footnote's link has a line of its own, which tells it from the text well enough.
      if (!marks || !contentOf(node).trim() || (["sup", "sub"].includes(tag) && holdsControls(node))) return read();
      pending += marks[0];
      read();
      pending += marks[1];
    };
    const number = tag === "li" && isVisible ? countItem(node, style) : "";
    if (number) (emit(), (marker += number));
    if (node instanceof HTMLTableCellElement) pending += countCell(node);

    const role = isVisible ? roleOf(node) : "";
    const isClickable = (isPointer && !inPointer) || node.hasAttribute("onclick") || labelled;
    if (CONTROLS.has(role)) {
      control(node, role, descend);
    } else if (role === "frame") {
      emit(title(role, labelOf(node) || hintOf(node)));
      frames.push([lines.length - 1, refer(node), depth]);
    } else if (isClickable && isVisible && !isName && !isMute && node !== document.body && node !== document.documentElement) {
      control(node, "clickable", descend);
    } else if (PICTURES.has(role)) {
      const name = labelOf(node) || hintOf(node);
      const value = node.getAttribute("aria-valuenow") ?? node.getAttribute("value");
      if (role === "img" ? name && !isMute : true) emit(title(role, name) + (value ? ` = ${quote(value)}` : ""));
    } else if (role === "heading") {
      const level = `h${node.getAttribute("aria-level") ?? (/^h\d$/.test(tag) ? tag[1] : 2)}`;
      holdsControls(node) ? nest(level, descend) : emit(`${level} ${squeeze(contentOf(node))}`);
    } else if (GROUPS.has(role)) {
      if (!nest(title(role, labelOf(node)), descend)) lines.pop();
    } else if (CELLS.has(role)) {
      descend();
      if (pending.trim() || !node.firstElementChild) pending += " | ";
    } else if (tag !== "br" && (style.display.startsWith("inline") || style.display === "contents")) {
      descend();
    } else {
      emit();
      descend();
      emit();
    }
    if (number) (emit(), (marker = ""));
  }

  if (document.documentElement) visit(document.documentElement, false, false);
  emit();
  const heading = { title: clip(squeeze(document.title), 200), url: clip(location.href, 1000) };
  const text = lines.join("\n").toWellFormed();
  return [{ document: documentId, ...heading, lines: text, frames, references, focus, hosts: hosts.length }, last];
}
