// What an element is to a person: its role, its name, and its reference. The files that
// `frame.rs` names are joined into one scope, which lasts as long as the document.

/** @type {Map<number, WeakRef<Element>>} */
const elements = new Map();
/** @type {WeakMap<Element, number>} */
const numbers = new WeakMap();
/** Closed shadow roots, and null for an element that has been found to have none.
 * @type {WeakMap<Element, ShadowRoot | null>} */
const closedRoots = new WeakMap();
/** Fields that have held a password, which a "show" button does not make fit to repeat.
 * @type {WeakSet<Element>} */
const passwords = new WeakSet();

/** @param {string} list */
const words = (list) => new Set(list.split(" "));

/** The roles that get a reference. */
const CONTROLS = words(
  "button checkbox combobox link listbox menuitem menuitemcheckbox menuitemradio option radio " +
    "searchbox slider spinbutton switch tab textbox treeitem",
);
const UNSEEN = words("script style noscript template head title desc datalist");

/** @type {Map<string, string>} */
const TAG_ROLES = new Map(Object.entries({
  button: "button", summary: "button", select: "combobox", textarea: "textbox", img: "img", svg: "img",
  canvas: "canvas", video: "video", audio: "audio", progress: "progressbar", meter: "meter",
  iframe: "frame", frame: "frame", nav: "navigation", main: "main", form: "form", dialog: "dialog",
  table: "table", tr: "row", td: "cell", th: "cell", ul: "list", ol: "list",
  h1: "heading", h2: "heading", h3: "heading", h4: "heading", h5: "heading", h6: "heading",
}));

/** @type {Map<string, string>} */
const INPUT_ROLES = new Map(Object.entries({
  button: "button", submit: "button", reset: "button", image: "button", file: "button", checkbox: "checkbox",
  radio: "radio", range: "slider", number: "spinbutton", search: "searchbox",
}));

/** @param {string | null | undefined} text */
const squeeze = (text) => (text ?? "").replace(/\s+/g, " ").trim().toWellFormed();

/** @param {string} text @param {number} most */
const clip = (text, most) => (text.length > most ? `${text.slice(0, most).toWellFormed()}…` : text);

/** @param {string} text */
const quote = (text) => JSON.stringify(text);

/** @param {number} number @returns {Element | undefined} */
function element(number) {
  const found = elements.get(number)?.deref();
  return found?.isConnected ? found : undefined;
}

/** @param {Element} host */
const shadowOf = (host) => host.shadowRoot ?? closedRoots.get(host);

/** @param {ShadowRoot} root */
function adopt(root) {
  closedRoots.set(root.host, root);
}

/** Visits the children as they are drawn, through shadow roots and slots.
 * @param {Element} parent @param {(child: Node) => void} visit */
function eachChild(parent, visit) {
  const assigned = parent instanceof HTMLSlotElement ? parent.assignedNodes() : [];
  if (assigned.length) return assigned.forEach((child) => visit(child));
  const isShut = parent instanceof HTMLDetailsElement && !parent.open;
  for (let child = (shadowOf(parent) ?? parent).firstChild; child; child = child.nextSibling) {
    if (!isShut || child.nodeName === "SUMMARY") visit(child);
  }
}

/** The element that it is drawn in. @param {Element} node @returns {Element | undefined} */
const parentOf = (node) => node.assignedSlot ?? node.parentElement ?? node.parentNode?.host;

/** @param {Element} parent @param {(child: Element) => boolean} test @returns {boolean} */
function someChild(parent, test) {
  let isFound = false;
  eachChild(parent, (child) => (isFound ||= child instanceof Element && test(child)));
  return isFound;
}

/** Whether it has no room and cuts off all that it holds, as a shut accordion does.
 * @param {Element} box @param {CSSStyleDeclaration} style @returns {boolean} */
function isCollapsed(box, style) {
  if (style.overflow === "visible" || !(box instanceof HTMLElement) || isField(box)) return false;
  if (!box.firstChild && !shadowOf(box)) return false;
  // Their overflow is the viewport's, or has no effect.
  if (box === document.body || box === document.documentElement || /^(inline|contents)$/.test(style.display)) return false;
  const isFlat = (style.overflowY !== "visible" && !box.clientHeight) || (style.overflowX !== "visible" && !box.clientWidth);
  /** Whether it, or something in it, is positioned against a box further out.
   * @param {Element} node @param {boolean} isAnchored @returns {boolean} */
  const escapes = (node, isAnchored) => {
    const { display, position } = getComputedStyle(node);
    if (display === "none") return false;
    if (position === "fixed" || node.matches(":modal, :popover-open") || (position === "absolute" && !isAnchored)) return true;
    return someChild(node, (child) => escapes(child, isAnchored || position !== "static"));
  };
  return isFlat && !someChild(box, (child) => escapes(child, style.position !== "static"));
}

/** @param {Element} node @returns {boolean} */
function isDrawn(node) {
  for (let box = node; box; box = parentOf(box)) if (isCollapsed(box, getComputedStyle(box))) return false;
  return node.checkVisibility({ visibilityProperty: true });
}

/** Its style, unless it and all within it are hidden.
 * @param {Element} node @returns {CSSStyleDeclaration | undefined} */
function styleIfShown(node) {
  if (UNSEEN.has(node.localName) || node.getAttribute("aria-hidden") === "true") return;
  const style = getComputedStyle(node);
  if (style.display !== "none" && node.getAttribute("hidden") !== "until-found" && !isCollapsed(node, style)) return style;
}

/** @param {Element} node @returns {string} */
function roleOf(node) {
  const stated = node.getAttribute("role")?.trim().split(" ")[0];
  if (stated && stated !== "none" && stated !== "presentation" && node.localName !== "iframe") return stated;
  if (node instanceof HTMLInputElement) return INPUT_ROLES.get(node.type) ?? "textbox";
  if (node.localName === "a") return node.hasAttribute("href") ? "link" : "";
  if (node.hasAttribute("contenteditable") && node.isContentEditable) return "textbox";
  return TAG_ROLES.get(node.localName) ?? "";
}

/** @param {Element} node */
const isField = (node) =>
  node instanceof HTMLInputElement || node instanceof HTMLTextAreaElement || node instanceof HTMLSelectElement;

/** @param {Element} node */
const isDisabled = (node) => node.matches(":disabled, [aria-disabled=true]");

/** Whether a click on it is its own affair, and not that of what holds it. @param {Element} node */
function isControl(node) {
  const role = roleOf(node);
  return CONTROLS.has(role) || role === "frame" || node.hasAttribute("onclick") || (node.localName === "label" && !!node.control);
}

/** @param {Element} parent @returns {boolean} */
const holdsControls = (parent) =>
  someChild(parent, (child) => {
    const style = styleIfShown(child);
    return !!style && ((style.visibility === "visible" && isControl(child)) || holdsControls(child));
  });

/** The text that is drawn within it, but for the values of fields.
 * @param {Element} parent @returns {string} */
function contentOf(parent) {
  let text = "";
  eachChild(parent, (child) => {
    if (child instanceof Text) text += child.data;
    const style = child instanceof Element && !isField(child) && styleIfShown(child);
    if (!style || style.visibility !== "visible") return;
    const own = child.getAttribute("aria-label") ?? child.getAttribute("alt");
    const isInline = own === null && style.display === "inline" && child.localName !== "br";
    text += isInline ? contentOf(child) : ` ${own ?? contentOf(child)} `;
  });
  const marks = text.trim() && marksOf(parent, getComputedStyle(parent));
  return marks ? marks.join(text) : text;
}

/** The name that the author has given it, as opposed to its content.
 * @param {Element} node @returns {string} */
function labelOf(node) {
  const ids = node.getAttribute("aria-labelledby")?.split(/\s+/) ?? [];
  const sources = ids.map((id) => node.getRootNode().getElementById(id)).filter(Boolean);
  const isButton = node instanceof HTMLInputElement && ["button", "submit", "reset"].includes(node.type);
  return (
    squeeze(sources.map(contentOf).join(" ")) ||
    squeeze(node.getAttribute("aria-label")) ||
    squeeze([...(node.labels ?? [])].map(contentOf).join(" ")) ||
    squeeze(isButton ? node.value || node.type : node.getAttribute("alt"))
  );
}

/** What is left to call it by if it has neither label nor content.
 * @param {Element} node */
const hintOf = (node) =>
  squeeze(
    node.getAttribute("placeholder") || node.getAttribute("title") || node.querySelector("svg > title, :scope > title")?.textContent,
  );
