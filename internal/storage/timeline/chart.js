
// The chart is one canvas, on which only what is in sight is drawn. So its cost does not grow with the history.

const ROW = 24;
const AXIS = 26;
const MARGIN = 18;
const FONT = "12px system-ui, sans-serif";
const canvas = /** @type {HTMLCanvasElement} */ (element("canvas"));
const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
const scroller = element("scroller");
const size = { width: 0, height: 0, labels: 0, plot: 1 };

/** @param {number} at @returns {number} */
const xOf = (at) => size.labels + MARGIN + ((at - view.from) / (view.to - view.from)) * size.plot;
/** @param {number} x @returns {number} */
const placeOf = (x) => view.from + ((x - size.labels - MARGIN) / size.plot) * (view.to - view.from);
/** @param {number} row @returns {number} The middle of a row. */
const yOf = (row) => AXIS + (row + 0.5) * ROW - scroller.scrollTop;
/** @param {Mark} mark @returns {number} Events stand above their lane's line, and so hide no change. */
const liftOf = (mark) => (isEvent(mark) ? -6 : 3);

/** @param {number} ms @param {boolean} exact @returns {string} */
function clock(ms, exact) {
  const date = new Date(ms);
  const time = date.toTimeString().slice(0, 8);
  return exact ? `${time}.${String(date.getMilliseconds()).padStart(3, "0")}` : time;
}

/** @returns {{at: number, label: string}[]} */
function ticks() {
  const count = Math.max(1, Math.floor(size.plot / 130));
  const found = [];
  if (input("even").checked) {
    const first = firstFrom(view.shown, view.from);
    const end = firstFrom(view.shown, view.to + 1e-12);
    for (let i = first; i < end; i += Math.ceil((end - first) / count)) found.push({ at: view.shown[i].at, label: clock(view.shown[i].ms, true) });
  } else if (duration() > 0) {
    const least = ((view.to - view.from) * duration()) / count;
    const steps = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1e3, 2e3, 5e3, 1e4, 3e4, 6e4, 12e4, 3e5, 6e5, 18e5];
    const step = steps.find((ms) => ms >= least) ?? Math.ceil(least / 36e5) * 36e5;
    const start = marks[0].ms;
    for (let ms = Math.ceil((start + view.from * duration()) / step) * step; ms <= start + view.to * duration(); ms += step) {
      const label = duration() > 864e5 ? `${new Date(ms).toDateString().slice(4, 10)} ${clock(ms, false)}` : clock(ms, step < 1e3);
      found.push({ at: (ms - start) / duration(), label });
    }
  }
  return found;
}

/** @param {Mark} mark @param {number} x @param {number} y @param {(name: string) => string} theme @returns {void} */
function drawMark(mark, x, y, theme) {
  const colour = authors.get(mark.author)?.colour ?? theme("faint");
  pen.beginPath();
  pen.lineWidth = 1;
  pen.fillStyle = colour;
  pen.strokeStyle = theme("paper");
  if (isEvent(mark)) {
    pen.moveTo(x, y - 4);
    pen.lineTo(x + 4, y + 3);
    pen.lineTo(x - 4, y + 3);
    pen.closePath();
    pen.fillStyle = theme(mark.type === "WARNING" ? "warning" : "paper");
    pen.strokeStyle = theme(mark.type === "WARNING" ? "warning" : "faint");
  } else if (mark.type === "DELETED") {
    for (const slope of [4, -4]) {
      pen.moveTo(x - 4, y - slope);
      pen.lineTo(x + 4, y + slope);
    }
    pen.lineWidth = 2.5;
    pen.strokeStyle = colour;
  } else if (mark.type === "ADDED") {
    pen.rect(x - 5, y - 5, 10, 10);
  } else {
    pen.arc(x, y, 4.5, 0, 2 * Math.PI);
  }
  pen.fill();
  pen.stroke();
}

/** @param {Lane} lane @param {number} y @param {(name: string) => string} theme @returns {void} */
function drawLane(lane, y, theme) {
  // The line is there for as long as the object is.
  const turns = lane.all.filter((mark) => mark.type === "ADDED" || mark.type === "DELETED");
  let born = turns[0]?.type === "ADDED" ? Infinity : 0;
  pen.fillStyle = theme("life");
  for (const turn of turns) {
    const x = Math.min(size.width, Math.max(0, xOf(turn.at)));
    if (turn.type === "DELETED" && born < x) pen.fillRect(born, y + 2, x - born, 2);
    born = turn.type === "ADDED" ? x : Infinity;
  }
  if (born < size.width) pen.fillRect(born, y + 2, size.width - born, 2);
  /** @type {Map<string, number>} Where each sort of mark was last drawn. Another like it so close would add nothing. */
  const drawn = new Map();
  /** @type {Mark[]} A person's change is followed at once by the controllers', which must not hide it. */
  const onTop = [];
  for (let i = firstFrom(lane.shown, placeOf(size.labels)); i < lane.shown.length; i++) {
    const mark = lane.shown[i];
    const x = xOf(mark.at);
    if (x > size.width) break;
    if (x - (drawn.get(mark.type + mark.author) ?? -9) < 4) continue;
    drawn.set(mark.type + mark.author, x);
    if (isProgram(mark.author)) drawMark(mark, x, y + liftOf(mark), theme);
    else onTop.push(mark);
  }
  for (const mark of onTop) drawMark(mark, xOf(mark.at), y + liftOf(mark), theme);
  if (view.chosen && lanes[view.chosen.lane] === lane) {
    const x = xOf(view.chosen.at);
    drawMark(view.chosen, x, y + liftOf(view.chosen), theme);
    pen.beginPath();
    pen.arc(x, y + liftOf(view.chosen), 8, 0, 2 * Math.PI);
    pen.lineWidth = 2;
    pen.strokeStyle = theme("ink");
    pen.stroke();
  }
}

/** @param {string} text @param {number} width @returns {string} The text without as much of its middle as does not fit. */
function shorten(text, width) {
  let short = text;
  for (let keep = Math.min(40, text.length >> 1); keep > 1 && pen.measureText(short).width > width; keep--) {
    short = `${text.slice(0, keep)}…${text.slice(-keep)}`;
  }
  return short;
}

/** @returns {void} */
function draw() {
  size.width = scroller.clientWidth;
  size.height = scroller.clientHeight;
  size.labels = Math.min(320, size.width * 0.35);
  size.plot = size.width - size.labels - 2 * MARGIN;
  canvas.width = size.width * devicePixelRatio;
  canvas.height = size.height * devicePixelRatio;
  canvas.style.width = `${size.width}px`;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.textBaseline = "middle";
  const style = getComputedStyle(document.body);
  /** @type {Record<string, string>} */
  const colours = {};
  /** @param {string} name @returns {string} */
  const theme = (name) => (colours[name] ??= style.getPropertyValue(`--${name}`));
  /** @param {string} name @param {number} x @param {number} y @param {number} width @param {number} height @returns {void} */
  const fill = (name, x, y, width, height) => {
    pen.fillStyle = theme(name);
    pen.fillRect(x, y, width, height);
  };

  const axis = ticks();
  for (const tick of axis) fill("panel", Math.round(xOf(tick.at)), 0, 2, size.height);
  for (let row = Math.max(0, Math.floor(scroller.scrollTop / ROW)); row < view.rows.length && yOf(row) < size.height + ROW; row++) {
    const lane = view.rows[row];
    const y = yOf(row);
    const chosen = view.chosen && lanes[view.chosen.lane] === lane;
    if (chosen) fill("chosen", 0, y - ROW / 2, size.width, ROW);
    drawLane(lane, y, theme);
    fill(chosen ? "chosen" : "panel", 0, y - ROW / 2, size.labels, ROW);
    if (lane.depth === 0) fill("rule", 0, y - ROW / 2, size.width, 1);
    const indent = 14 + 14 * Math.min(lane.depth, 8);
    pen.font = lane.depth === 0 ? `600 ${FONT}` : FONT;
    pen.fillStyle = theme(lane.shown.length ? "ink" : "faint");
    pen.fillText(shorten(lane.label, size.labels - indent - 6), indent, y + 1);
  }
  fill("paper", 0, 0, size.width, AXIS);
  fill("rule", 0, AXIS, size.width, 1);
  fill("rule", Math.round(size.labels), 0, 1, size.height);
  pen.font = FONT;
  pen.fillStyle = theme("faint");
  if (marks.length) pen.fillText(new Date(marks[0].ms).toDateString(), 14, AXIS / 2);
  if (view.rows.length === 0) pen.fillText(marks.length ? "Nothing passes the filters." : "No changes.", size.labels + MARGIN, AXIS + ROW);
  for (const tick of axis) {
    const width = pen.measureText(tick.label).width;
    pen.fillText(tick.label, Math.max(size.labels + 4, Math.min(size.width - width - 2, xOf(tick.at) - width / 2)), AXIS / 2);
  }
}

/** @param {number} x @param {number} y @returns {{lane?: Lane, mark?: Mark}} What is at a point of the chart. */
function hit(x, y) {
  const row = Math.floor((y - AXIS + scroller.scrollTop) / ROW);
  const lane = y > AXIS ? view.rows[row] : undefined;
  if (!lane || x < size.labels) return { lane };
  let mark;
  let nearest = 12;
  for (const near of lane.shown.slice(firstFrom(lane.shown, placeOf(x - nearest)), firstFrom(lane.shown, placeOf(x + nearest)))) {
    const distance = Math.hypot(xOf(near.at) - x, yOf(row) + liftOf(near) - y) - (isProgram(near.author) ? 0 : 3);
    if (distance < nearest) [mark, nearest] = [near, distance];
  }
  return { lane, mark };
}
