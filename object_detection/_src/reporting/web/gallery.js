// The gallery that the run's report and the page of `inspect` share: cards, and a viewer.
//
// A picture is an object as gallery.py describes it. An item is what a card shows:
//   {title, note, load, isInPage, details}
// `load()` returns a picture or a promise of one. Unless `isInPage` is set, it is called only when
// the reader scrolls near. The optional `details(picture)` returns more elements for the viewer.
// Users' text enters the page only as text nodes and attribute values.
"use strict";

const MAX_CAPTIONS = 10; // With more marks, only the mark under the pointer has a caption.
const WHOLE = [0, 0, 1, 1];

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== undefined && value !== false) node.setAttribute(name, value);
  }
  node.append(...children.flat(2).filter((child) => child || child === 0));
  return node;
}

function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function swatch(color) {
  return html("i", { class: "swatch", style: `background:${color}` });
}

// Converts ymin, xmin, ymax, xmax, as fractions of a picture, to an SVG rectangle in pixels.
function rectangle(picture, [top, left, bottom, right]) {
  return {
    x: left * picture.width,
    y: top * picture.height,
    width: (right - left) * picture.width,
    height: (bottom - top) * picture.height,
  };
}

function viewBox(picture, box) {
  return Object.values(rectangle(picture, box)).join(" ");
}

function drawMark(picture, mark) {
  const frame = rectangle(picture, mark.box);
  const point = ([y, x]) => `${x * picture.width} ${y * picture.height}`;
  const classes = ["mark", mark.dashed && "dashed", mark.faint && "faint"].filter(Boolean);
  const group = svg("g", { class: classes.join(" "), color: mark.color });
  group.append(svg("title", {}, mark.text));
  if (mark.mask) {
    const place = rectangle(picture, mark.mask.box);
    const image = { class: "mask", href: mark.mask.src, preserveAspectRatio: "none", ...place };
    group.append(svg("image", image));
  }
  group.append(svg("rect", { class: "halo", ...frame }), svg("rect", frame));
  for (const [start, end] of mark.lines ?? []) {
    group.append(svg("path", { d: `M${point(start)}L${point(end)}` }));
  }
  for (const { place, name, color } of mark.points ?? []) {
    const d = `M${point(place)}h0`;
    group.append(svg("path", { class: "point", d, color }, svg("title", {}, name)));
  }
  return group;
}

// Returns an SVG of a picture with its marks. Large marks lie below, so that all can be pointed at.
function draw(picture) {
  const part = picture.part ?? WHOLE;
  const area = ({ box }) => (box[2] - box[0]) * (box[3] - box[1]);
  const marks = picture.marks.map((mark, row) => ({ mark, row }));
  marks.sort((a, b) => !a.mark.faint - !b.mark.faint || area(b.mark) - area(a.mark));
  const image = { href: picture.src, preserveAspectRatio: "none", ...rectangle(picture, part) };
  return svg(
    "svg",
    { class: "drawing", viewBox: viewBox(picture, part) },
    picture.src && svg("image", { class: "photo", ...image }),
    marks.map(({ mark, row }) => fill(drawMark(picture, mark), { "data-row": row }, [])),
  );
}

const pendingFills = new WeakMap();
const nearViewport = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      nearViewport.unobserve(target);
      pendingFills.get(target)();
    }
  },
  { rootMargin: "400px" },
);

// Returns a button that opens the viewer at `items[index]`, and holds the result of `content()`.
function frame(items, index, content) {
  const { title, isInPage } = items[index];
  const open = () => viewer.open(items, index);
  const button = html("button", { class: "frame", "aria-label": title, onclick: open });
  const show = async () => {
    try {
      button.replaceChildren(await content());
    } catch (error) {
      button.replaceChildren(html("span", { class: "failure" }, error.message));
    }
  };
  if (isInPage) {
    show();
  } else {
    pendingFills.set(button, show);
    nearViewport.observe(button);
  }
  return button;
}

// The end of a path tells the most, so that is the part that stays in view.
function fileName(path) {
  const short = path.replace(/\.rf\.(\w{3})\w{29}/, "…$1"); // Roboflow adds a long hash.
  return html("span", { class: "name", title: path }, html("bdi", { dir: "ltr" }, short));
}

function caption({ title, note }) {
  return html("figcaption", {}, fileName(title), html("span", { class: "note" }, note));
}

function card(items, index) {
  const content = async () => draw(await items[index].load());
  return html("figure", { class: "card" }, frame(items, index, content), caption(items[index]));
}

// Shapes the cards within `node` like pictures of the given width over height, within reason.
function shapeCards(node, aspect) {
  node.style.setProperty("--aspect", Math.min(Math.max(aspect, 0.75), 1.8));
}

// Shows one item at a time, as large as the window allows, with a list of its marks.
class Viewer {
  constructor() {
    const button = (text, label, onclick) => html("button", { "aria-label": label, onclick }, text);
    this.title = html("h2");
    this.position = html("span", { class: "note" });
    this.stage = html("div", { class: "stage" });
    this.side = html("aside");
    const toggle = html("input", { type: "checkbox", checked: "" });
    toggle.addEventListener("change", () => this.stage.classList.toggle("bare", !toggle.checked));
    this.dialog = html(
      "dialog",
      { id: "viewer" },
      html(
        "header",
        {},
        this.title,
        html("label", {}, toggle, " Boxes"),
        button("‹", "Previous", () => this.show(this.index - 1)),
        this.position,
        button("›", "Next", () => this.show(this.index + 1)),
        button("✕", "Close", () => this.dialog.close()),
      ),
      this.stage,
      this.side,
    );
    this.dialog.addEventListener("keydown", ({ key }) => {
      if (key === "ArrowLeft") this.show(this.index - 1);
      if (key === "ArrowRight") this.show(this.index + 1);
    });
    new ResizeObserver(() => this.scaleCaptions()).observe(this.stage);
    document.body.append(this.dialog);
  }

  open(items, index) {
    this.items = items;
    this.stage.replaceChildren();
    this.dialog.showModal();
    this.show(index);
  }

  async show(index) {
    const item = this.items[index];
    if (!item) return;
    this.index = index;
    const picture = await item.load();
    if (this.items[this.index] !== item) return; // The reader has moved on meanwhile.
    this.title.textContent = item.title;
    this.position.textContent = `${number(index + 1)} of ${number(this.items.length)}`;
    const drawing = draw(picture);
    if (picture.original) {
      const whole = { href: picture.original, ...rectangle(picture, WHOLE) };
      const original = svg("image", { class: "original", preserveAspectRatio: "none", ...whole });
      // If the data has been moved, the preview remains.
      original.addEventListener("error", () => original.remove());
      drawing.querySelector(".photo").after(original);
    }
    this.stage.replaceChildren(drawing);
    const hasRoom = picture.marks.filter((mark) => !mark.faint).length <= MAX_CAPTIONS;
    const groups = [];
    for (const group of drawing.querySelectorAll(".mark")) groups[group.dataset.row] = group;
    const rows = picture.marks.map((mark, row) => this.list(picture, mark, groups[row], hasRoom));
    const note = html("p", { class: "note" }, item.note);
    this.side.replaceChildren(note, html("div", {}, item.details?.(picture)), html("ul", {}, rows));
    this.scaleCaptions();
  }

  // Gives a mark its caption, and returns its row in the list. A click on either zooms in or out.
  list(picture, mark, group, hasRoom) {
    const drawing = group.ownerSVGElement;
    const { x, y, width, height } = rectangle(picture, mark.box);
    const text = svg("text", { x, y, dy: mark.box[0] < 0.04 ? "1.1em" : "-0.3em" }, mark.text);
    // A dashed box often lies on a solid one, so its caption goes below.
    if (mark.dashed) fill(text, { y: y + height, dy: mark.box[2] > 0.96 ? "-0.3em" : "1.1em" }, []);
    if (mark.box[1] > 0.7) fill(text, { x: x + width, "text-anchor": "end" }, []);
    text.classList.toggle("shown", hasRoom && !mark.faint);
    drawing.append(fill(text, { color: mark.color }, []));
    const row = html("button", { class: mark.faint && "faint" }, swatch(mark.color), mark.text);
    const highlight = (isOn) => {
      for (const node of [group, text, row]) node.classList.toggle("active", isOn);
    };
    const zoom = () => {
      const close = viewBox(picture, surroundings(mark.box));
      const isClose = drawing.getAttribute("viewBox") === close;
      drawing.setAttribute("viewBox", isClose ? viewBox(picture, WHOLE) : close);
      this.scaleCaptions();
    };
    for (const node of [group, row]) {
      node.addEventListener("pointerenter", () => highlight(true));
      node.addEventListener("pointerleave", () => highlight(false));
      node.addEventListener("click", zoom);
    }
    return html("li", { class: mark.faint && "faint" }, row);
  }

  // Keeps the captions at one size on the screen, whatever the picture's size and the zoom.
  scaleCaptions() {
    const scale = this.stage.firstChild?.getScreenCTM()?.a;
    if (scale) this.stage.style.setProperty("--pixel", `${1 / scale}px`);
  }
}

function surroundings([top, left, bottom, right]) {
  const margin = Math.max(bottom - top, right - left, 0.05) / 2;
  const low = (edge) => Math.max(edge - margin, 0);
  const high = (edge) => Math.min(edge + margin, 1);
  return [low(top), low(left), high(bottom), high(right)];
}

function number(value) {
  return value.toLocaleString("en");
}

const viewer = new Viewer();
const content = JSON.parse(document.getElementById("content").textContent);
