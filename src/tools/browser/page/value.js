// Called on an object of the page's, in the page's own world. JSON alone would show a Map or a node as `{}`.
/** @this {object} @returns {unknown} */
function () {
  const [MAX_DEPTH, MAX_MARKUP] = [40, 200];
  /** A framework's objects reach most of the page, and by many ways. */
  let budget = 200_000;
  /** @param {any} value @param {object[]} path What holds it. @returns {unknown} */
  const plain = (value, path) => {
    if (--budget < 0) throw new RangeError("too large to copy");
    if (typeof value === "string") return value.toWellFormed();
    if (value === null || typeof value === "boolean" || Number.isFinite(value)) return value;
    if (typeof value === "function") return `[function ${value.name}]`;
    if (typeof value !== "object") return `[${String(value)}]`;
    if (path.includes(value)) return "[circular]";
    if (path.length > MAX_DEPTH) return "[too deep]";
    const inner = (/** @type {unknown} */ part) => plain(part, [...path, value]);
    // Unlike `instanceof`, this holds for an object from another frame.
    const kind = Object.prototype.toString.call(value).slice(8, -1);
    if (kind === "Window") return "[Window]";
    if (kind !== "Object" && value.nodeType) {
      const markup = value.outerHTML ?? value.nodeValue ?? value.nodeName;
      return inner(markup.length > MAX_MARKUP ? `${markup.slice(0, MAX_MARKUP)}…` : markup);
    }
    if (["Error", "DOMException", "RegExp"].includes(kind)) return inner(String(value));
    if (typeof value.toJSON === "function") return inner(value.toJSON());
    if (Symbol.iterator in value) return Array.from(value, inner);
    // The browser's own objects have their fields on the prototype.
    const fields = [];
    for (const key in value) {
      if (Object.hasOwn(value, key) || typeof value[key] !== "function") fields.push([key, inner(value[key])]);
    }
    return fields.length || kind === "Object" ? Object.fromEntries(fields) : `[${kind}]`;
  };
  return plain(this, []);
}
