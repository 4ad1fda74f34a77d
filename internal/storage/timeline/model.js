// The page's data, and which of it the filters leave.

/**
 * @typedef {object} Lane
 * @property {string} objectType
 * @property {string} [namespace]
 * @property {string} name
 * @property {number} depth
 * @property {string} label
 * @property {Mark[]} all Its marks, the oldest first.
 * @property {Mark[]} shown Those that the filters leave.
 */
/**
 * @typedef {object} Mark
 * @property {number} lane
 * @property {number} revision
 * @property {string} time
 * @property {string} author
 * @property {string} [verb]
 * @property {"ADDED"|"MODIFIED"|"DELETED"|"EVENT"|"WARNING"} type
 * @property {string} summary
 * @property {string} detail
 * @property {number} ms Its time, but never before that of an earlier mark.
 * @property {number} at Its place on the axis, from 0 to 1.
 * @property {string} [text] What a search looks through.
 */

/** @param {string} id @returns {HTMLElement} */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {string} id @returns {HTMLInputElement} */
const input = (id) => /** @type {HTMLInputElement} */ (element(id));

/** @type {{title: string, notes?: string[], lanes: Lane[], marks: Mark[]}} */
const timeline = JSON.parse(element("data").textContent ?? "");
const { lanes, marks } = timeline;

const view = {
  /** The part of the axis that is in sight. */
  from: 0,
  to: 1,
  /** @type {Lane[]} */
  rows: [],
  /** @type {Mark[]} */
  shown: [],
  /** @type {Set<string>} The authors to show, or none for all. */
  authors: new Set(),
  /** @type {Mark|undefined} */
  chosen: undefined,
};

/** @param {Mark} mark @returns {boolean} */
const isEvent = (mark) => mark.type === "EVENT" || mark.type === "WARNING";

/** @param {string} author @returns {boolean} */
const isProgram = (author) => author.startsWith("system:");

/** @type {Map<string, {count: number, colour: string}>} */
const authors = new Map();

/** Links marks and lanes, and gives each author a colour. @returns {void} */
function prepare() {
  const palette = ["#2f7ed8", "#e8830c", "#2ca05a", "#a855d6", "#12a5b8", "#e0559a", "#a08a12", "#96603f", "#6266e8", "#7d8b99"];
  const manyNamespaces = new Set(lanes.map((lane) => lane.namespace)).size > 1;
  for (const lane of lanes) {
    lane.all = [];
    lane.label = `${lane.objectType.split(".")[0]}/${lane.name}`;
    if (manyNamespaces && lane.namespace && lane.depth === 0) lane.label = `${lane.namespace}: ${lane.label}`;
  }
  /** @type {Map<string, number>} */
  const counts = new Map();
  let latest = -Infinity;
  for (const mark of marks) {
    // Date drops what is below a millisecond, and a controller's writes are often closer than that.
    const fraction = Number(/\.\d{3}(\d+)/.exec(mark.time)?.[1].replace(/^/, "0.") ?? 0);
    latest = Math.max(latest, Date.parse(mark.time) + fraction);
    mark.ms = latest;
    lanes[mark.lane].all.push(mark);
    if (!isEvent(mark)) counts.set(mark.author, (counts.get(mark.author) ?? 0) + 1);
  }
  // People get the colours that are easiest to tell apart, and then the programs that wrote most.
  const ranked = [...counts].sort(([a, ofA], [b, ofB]) => Number(isProgram(a)) - Number(isProgram(b)) || ofB - ofA);
  for (const [rank, [name, count]] of ranked.entries()) authors.set(name, { count, colour: palette[rank] ?? `hsl(${rank * 137.5} 45% 70%)` });
}

/** @returns {number} The milliseconds from the first mark to the last. */
const duration = () => (marks.length ? marks[marks.length - 1].ms - marks[0].ms : 0);

/** Sets each mark's place, by its time or by its rank among those shown. @returns {void} */
function place() {
  const even = input("even").checked;
  let rank = 0;
  for (const mark of marks) {
    mark.at = even ? rank / Math.max(1, view.shown.length - 1) : (mark.ms - marks[0].ms) / (duration() || 1);
    if (view.shown[rank] === mark) rank++;
  }
}

/** Finds the marks that pass the filters, and the lanes that have any, with their owners. @returns {void} */
function filter() {
  const words = input("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const type = input("type").value;
  const events = input("events").checked;
  for (const lane of lanes) lane.shown = [];
  view.shown = marks.filter((mark) => {
    const lane = lanes[mark.lane];
    if ((type && lane.objectType !== type) || (!events && isEvent(mark))) return false;
    if (view.authors.size && !view.authors.has(mark.author)) return false;
    return words.every((word) => {
      mark.text ??= [lane.namespace, lane.label, `${lane.objectType}/${lane.name}`, mark.author, mark.summary, mark.detail].join("\n").toLowerCase();
      return mark.text.includes(word);
    });
  });
  for (const mark of view.shown) lanes[mark.lane].shown.push(mark);
  view.rows = [];
  let below = 0;
  for (const lane of [...lanes].reverse()) {
    if (lane.shown.length === 0 && lane.depth >= below) continue;
    view.rows.push(lane);
    below = lane.depth;
  }
  view.rows.reverse();
  place();
}

/** @param {Mark[]} list @param {number} at @returns {number} The index of the first mark at or after a place. */
function firstFrom(list, at) {
  let low = 0;
  let high = list.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (list[middle].at < at) low = middle + 1;
    else high = middle;
  }
  return low;
}
