// What a page says by its layout alone, put into characters.

/** Stand-ins for a space and a tab that must outlast `squeeze`. Unicode reserves them for such use. */
const [KEPT_SPACE, KEPT_TAB] = ["\ufdd0", "\ufdd1"];
const MAX_SPAN = 50;
/** @type {[string, number][]} */
const NUMERALS = Object.entries({ m: 1000, cm: 900, d: 500, cd: 400, c: 100, xc: 90, l: 50, xl: 40, x: 10, ix: 9, v: 5, iv: 4, i: 1 });

/** @param {string} text */
const keepSpaces = (text) => text.replaceAll(" ", KEPT_SPACE).replaceAll("\t", KEPT_TAB);

/** @param {string} text */
const restoreSpaces = (text) => text.replaceAll(KEPT_SPACE, " ").replaceAll(KEPT_TAB, "\t").trimEnd();

/** What goes before and after its text, if the way it is set changes the meaning.
 * @param {Element} node @param {CSSStyleDeclaration} style @returns {[string, string] | undefined} */
function marksOf(node, style) {
  const tag = node.localName;
  if (tag === "sup") return ["^(", ")"];
  if (tag === "sub") return ["_(", ")"];
  if (tag === "ins") return ["[inserted: ", "]"];
  if (tag === "del" || style.textDecorationLine.includes("line-through")) return ["[struck: ", "]"];
}

/** @param {number} number @param {string} type A `list-style-type`. @returns {string} */
function numeral(number, type) {
  let [text, rest] = ["", number];
  if (/alpha|latin/.test(type)) {
    for (; rest > 0; rest = Math.floor((rest - 1) / 26)) text = String.fromCharCode(97 + ((rest - 1) % 26)) + text;
  } else if (type.endsWith("roman") && number < 4000) {
    for (const [letters, worth] of NUMERALS) for (; rest >= worth; rest -= worth) text += letters;
  }
  return (type.startsWith("upper") ? text.toUpperCase() : text) || String(number);
}

/** Makes a function that is given the drawn items of lists in order, and returns what stands before each. */
function listCounter() {
  /** @type {Map<Element, number>} */
  const next = new Map();
  return (/** @type {HTMLLIElement} */ item, /** @type {CSSStyleDeclaration} */ style) => {
    const list = item.parentElement;
    if (!(list instanceof HTMLOListElement) || style.display !== "list-item") return "";
    const first = () => (list.reversed && !list.hasAttribute("start") ? list.querySelectorAll(":scope > li").length : list.start);
    const number = item.hasAttribute("value") ? item.value : (next.get(list) ?? first());
    next.set(list, number + (list.reversed ? -1 : 1));
    return /^(none|disc|circle|square)$/.test(style.listStyleType) ? "" : `${numeral(number, style.listStyleType)}. `;
  };
}

/** Makes a function that is given the drawn cells of tables in order, and returns fillers for the
 * columns before each that other cells span. */
function cellCounter() {
  /** For each group of rows; `until` has the first row at which each column is free.
   * @type {Map<Node | undefined, {row: Node | null, index: number, column: number, owed: number, until: number[]}>} */
  const grids = new Map();
  return (/** @type {HTMLTableCellElement} */ cell) => {
    const [row, group] = [cell.parentNode, cell.parentNode?.parentNode];
    if (!grids.has(group)) grids.set(group, { row, index: 0, column: 0, owed: 0, until: [] });
    const grid = grids.get(group);
    if (grid.row !== row) Object.assign(grid, { row, index: grid.index + 1, column: 0, owed: 0 });
    let fillers = " | ".repeat(grid.owed);
    for (; grid.until[grid.column] > grid.index; grid.column++) fillers += "↑ | ";
    grid.owed = Math.min(cell.colSpan, MAX_SPAN) - 1;
    for (let count = 0; count <= grid.owed; count++) grid.until[grid.column++] = grid.index + (cell.rowSpan || Infinity);
    return fillers;
  };
}
