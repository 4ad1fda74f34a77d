
// What the user can do. Objects' text reaches the document only as text: by append, textContent and title.

/** @param {string} tag @param {string} text @param {string} [className] @returns {HTMLElement} */
function make(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

/** @param {number} count @param {string} noun @returns {string} */
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** @returns {void} */
function refresh() {
  filter();
  const events = view.shown.filter(isEvent).length;
  element("count").textContent = [counted(view.shown.length - events, "change"), counted(events, "Event"), counted(view.rows.length, "object")].join(" · ");
  element("extent").style.height = `${AXIS + view.rows.length * ROW}px`;
  choose(view.chosen && view.shown.includes(view.chosen) ? view.chosen : undefined);
}

/** Shows a part of the axis. @param {number} from @param {number} span @returns {void} */
function look(from, span) {
  view.from = Math.max(0, Math.min(1 - span, from));
  view.to = view.from + span;
  draw();
}

/** @param {number} factor @param {number} [around] The place that stays where it is. @returns {void} */
function zoom(factor, around = view.chosen?.at ?? (view.from + view.to) / 2) {
  const span = view.to - view.from;
  const next = Math.max(1e-8, Math.min(1, span / factor));
  look(around - ((around - view.from) * next) / span, next);
}

/** @param {Mark} mark @returns {string} */
const factsOf = (mark) =>
  `${clock(Date.parse(mark.time), true)} · ${isEvent(mark) ? "Event" : (mark.verb ?? "written")} by ${mark.author} · revision ${mark.revision}\n${mark.summary}`;

/** Shows a mark's detail, and brings the mark into sight. @param {Mark|undefined} mark @returns {void} */
function choose(mark) {
  view.chosen = mark;
  element("detail").hidden = !mark;
  if (!mark) return draw();
  const lane = lanes[mark.lane];
  element("subject").textContent = `${lane.objectType}/${lane.name}${lane.namespace ? ` in ${lane.namespace}` : ""}`;
  element("facts").textContent = factsOf(mark);
  /** @type {Record<string, string>} */
  const classes = isEvent(mark) ? {} : { "+": "added", "-": "removed", "@": "place" };
  const lines = (mark.detail || "(no change in the fields shown)").trimEnd().split("\n");
  element("diff").replaceChildren(...lines.map((line) => make("div", line, classes[line[0]])));
  const top = view.rows.indexOf(lane) * ROW;
  scroller.scrollTop = Math.min(top, Math.max(scroller.scrollTop, top + AXIS + ROW - scroller.clientHeight));
  const span = view.to - view.from;
  look(mark.at < view.from || mark.at > view.to ? mark.at - span / 2 : view.from, span);
}

/** @param {Mark[]} list @param {number} by @returns {void} */
function step(list, by) {
  choose(list[view.chosen ? list.indexOf(view.chosen) + by : 0] ?? view.chosen);
}

/** @returns {void} */
function fillHeader() {
  document.title = `Timeline of ${timeline.title}`;
  element("title").textContent = document.title;
  element("notes").append(...(timeline.notes ?? []).map((note) => make("p", note)));
  for (const type of [...new Set(lanes.map((lane) => lane.objectType))].sort()) element("type").append(new Option(type, type));
  for (const [name, { count, colour }] of authors) {
    const swatch = make("i", "");
    swatch.style.background = colour;
    const button = make("button", `${name.replace(/^system:serviceaccount:(kube-system:)?/, "")} ${count}`);
    button.prepend(swatch);
    button.title = `Show only ${name}`;
    button.ariaPressed = "false";
    button.onclick = () => {
      if (!view.authors.delete(name)) view.authors.add(name);
      button.ariaPressed = String(view.authors.has(name));
      refresh();
    };
    element("authors").append(button);
  }
}

/** @returns {void} */
function listenToPointer() {
  /** @param {MouseEvent} event @returns {[number, number]} */
  const pointOf = (event) => {
    const box = scroller.getBoundingClientRect();
    return [event.clientX - box.left, event.clientY - box.top];
  };
  /** @param {number} pixels @returns {void} */
  const move = (pixels) => look(view.from + (pixels / size.plot) * (view.to - view.from), view.to - view.from);
  let dragged = 0;
  scroller.onpointerdown = () => (dragged = 0);
  scroller.onpointermove = (event) => {
    if (event.buttons === 1) {
      dragged += Math.abs(event.movementX);
      return move(-event.movementX);
    }
    const { lane, mark } = hit(...pointOf(event));
    scroller.style.cursor = mark ? "pointer" : "";
    scroller.title = mark ? factsOf(mark) : (lane?.label ?? "");
  };
  scroller.onclick = (event) => {
    const [x, y] = pointOf(event);
    const { lane, mark } = hit(x, y);
    const wanted = x < size.labels ? lane?.shown[0] : mark;
    if (wanted && dragged < 4) choose(wanted);
  };
  scroller.ondblclick = (event) => zoom(4, placeOf(pointOf(event)[0]));
  scroller.addEventListener("wheel", (event) => {
    if (event.ctrlKey || event.metaKey) zoom(Math.exp(-event.deltaY / 200), placeOf(pointOf(event)[0]));
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) move(event.deltaX);
    else return;
    event.preventDefault();
  }, { passive: false });
}

/** @returns {void} */
function listen() {
  for (const id of ["search", "type", "events"]) element(id).oninput = refresh;
  element("even").oninput = () => {
    place();
    look(0, 1);
  };
  element("zoom-in").onclick = () => zoom(2);
  element("zoom-out").onclick = () => zoom(1 / 2);
  element("fit").onclick = () => look(0, 1);
  element("close").onclick = () => choose(undefined);
  element("previous").onclick = () => view.chosen && step(lanes[view.chosen.lane].shown, -1);
  element("next").onclick = () => view.chosen && step(lanes[view.chosen.lane].shown, 1);
  document.onkeydown = (event) => {
    if (event.target === element("search") || event.target === element("type") || event.altKey || event.metaKey) return;
    if (event.key === "ArrowLeft") step(view.shown, -1);
    if (event.key === "ArrowRight") step(view.shown, 1);
    if (event.key === "Escape") choose(undefined);
  };
  scroller.onscroll = draw;
  new ResizeObserver(draw).observe(scroller);
  matchMedia("(prefers-color-scheme: dark)").onchange = draw;
  listenToPointer();
}

/** @returns {boolean} Whether so many changes come in bursts that, placed by time, most would hide each other. */
function comesInBursts() {
  const spots = new Set(marks.map((mark) => `${mark.lane} ${isEvent(mark)} ${Math.round(((mark.ms - marks[0].ms) / (duration() || 1)) * 80)}`));
  return duration() === 0 || spots.size < marks.length * 0.75;
}

prepare();
input("even").checked = comesInBursts();
fillHeader();
listen();
refresh();
