// The page of `inspect`. `content` is as page.py describes it. The address's fragment holds the tab,
// the filters and the page number, so that links and the browser's history work.

const MAX_CACHED_PACKS = 200;
const CASES_AT_ONCE = 100;
const CROPS_IN_A_STRIP = 12;
const LABEL_COLOR = "#56b4ff";
const MODEL_COLOR = "#ff8a3d";

const { classes, splits, findings } = content;
const images = content.images.map(([path, split, boxes, score], index) => {
  const count = Object.values(boxes).reduce((sum, each) => sum + each, 0);
  return { index, path, split, boxes, score, count };
});
const hasScores = images.some((image) => image.score !== null);

function counted(count, noun, plural = `${noun}s`) {
  return `${number(count)} ${count === 1 ? noun : plural}`;
}

// Packs of pictures

const packs = new Map(); // A promise of each pack's items by its name, the last used at the end.
const receivers = new Map();

function receivePack(name, items) {
  receivers.get(name)?.(items);
  receivers.delete(name);
}

function requestPack(name) {
  return new Promise((resolve, reject) => {
    receivers.set(name, resolve);
    const src = `${content.packs.folder}/${name}.js`;
    const onerror = () => reject(new Error(`${src} is missing. Keep it beside this page.`));
    const script = html("script", { src, onerror, onload: () => script.remove() });
    document.head.append(script);
  });
}

async function packed(kind, index) {
  const size = content.packs.sizes[kind];
  const name = `${kind}-${Math.floor(index / size)}`;
  const pack = packs.get(name) ?? requestPack(name);
  packs.delete(name);
  packs.set(name, pack);
  if (packs.size > MAX_CACHED_PACKS) packs.delete(packs.keys().next().value);
  return (await pack)[index % size];
}

// Items for cards and for the viewer

// Returns a copy of a picture in which only the marks that `isWanted(mark, row)` stand out.
function emphasized(picture, isWanted, added = []) {
  const marks = picture.marks.map((mark, row) => ({ ...mark, faint: !isWanted(mark, row) }));
  return { ...picture, marks: [...added, ...marks] };
}

function chips(image) {
  const commonest = Object.entries(image.boxes).sort((a, b) => b[1] - a[1]);
  return commonest.map(([id, count]) =>
    html("span", { class: "chip" }, swatch(classes[id].color), `${count} ${classes[id].name}`),
  );
}

function imageItem(image, restyle = (picture) => picture, remark = "") {
  const score = image.score === null ? "" : `, lowest score ${Math.round(100 * image.score)}%`;
  return {
    title: image.path,
    get note() {
      return html("span", {}, splits[image.split], score, chips(image));
    },
    load: async () => restyle(await packed("images", image.index)),
    details: (picture) => [
      remark && html("p", {}, remark),
      html("p", { class: "note" }, `${picture.width}x${picture.height} pixels`),
      picture.files.map((file) => html("p", { class: "note" }, `Labelled in ${file}`)),
      findings
        .filter((finding) => placesOf(finding).has(image.index))
        .map((finding) => html("p", {}, severity(finding), finding.message)),
    ],
  };
}

function itemWithRows(image, rows) {
  if (!rows.length) return imageItem(image);
  return imageItem(image, (picture) => emphasized(picture, (_, row) => rows.includes(row)));
}

// Returns the rows of the shapes that a finding is about, by the index of each of its images.
function placesOf(finding) {
  if (!finding.places) {
    finding.places = new Map();
    for (const [index, rows] of finding.cases.flatMap(([, places]) => places)) {
      finding.places.set(index, [...(finding.places.get(index) ?? []), ...rows]);
    }
  }
  return finding.places;
}

// The state

function state() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

function address(values) {
  return `#${new URLSearchParams(Object.entries(values).filter(([, value]) => value))}`;
}

function passes(image, { split, name }) {
  if (split && String(image.split) !== split) return false;
  return !name || image.path.toLowerCase().includes(name.toLowerCase());
}

function action(text, run) {
  const onclick = (event) => {
    event.preventDefault();
    run();
  };
  return html("a", { href: "#", onclick }, text);
}

function intro(text) {
  return html("p", { class: "note" }, text);
}

// Returns one page of a list, between two pagers. `show(start, stop)` makes the page's content.
function paged(length, size, summary, show) {
  const last = Math.max(Math.ceil(length / size) - 1, 0);
  const page = Math.min(Math.max(parseInt(state().page) || 0, 0), last);
  const turn = (text, label, target) => {
    const onclick = () => {
      location.hash = address({ ...state(), page: target });
      scrollTo(0, 0);
    };
    const disabled = target === page || target < 0 || target > last;
    return html("button", { "aria-label": label, disabled, onclick }, text);
  };
  const pager = (text) =>
    html(
      "div",
      { class: "pager" },
      html("output", {}, text),
      last > 0 && [
        turn("«", "First page", 0),
        turn("‹", "Previous page", page - 1),
        html("span", { class: "note" }, `${number(page + 1)} / ${number(last + 1)}`),
        turn("›", "Next page", page + 1),
        turn("»", "Last page", last),
      ],
    );
  const start = page * size;
  return [pager(summary), show(start, Math.min(start + size, length)), last > 0 && pager("")];
}

function range(start, stop) {
  return Array.from({ length: stop - start }, (_, offset) => start + offset);
}

function pagedGallery(items) {
  return paged(items.length, 60, counted(items.length, "image"), (start, stop) =>
    html(
      "div",
      { class: "gallery" },
      range(start, stop).map((index) => card(items, index)),
    ),
  );
}

// The tabs

const ORDERS = {
  ...(hasScores && { "Lowest score first": (a, b) => (a.score ?? 2) - (b.score ?? 2) }),
  "By file name": (a, b) => a.index - b.index,
  "Most boxes first": (a, b) => b.count - a.count,
  "Fewest boxes first": (a, b) => a.count - b.count,
};

function showImages(filters) {
  const finding = findings[filters.finding];
  const places = finding && placesOf(finding);
  const chosen = images.filter(
    (image) =>
      passes(image, filters) &&
      (!filters.class || filters.class in image.boxes) &&
      (!places || places.has(image.index)),
  );
  chosen.sort(ORDERS[filters.order] ?? Object.values(ORDERS)[0]);
  const ofClass = (picture) => emphasized(picture, (mark) => `${mark.class_id}` === filters.class);
  const items = chosen.map((image) => {
    const rows = places?.get(image.index) ?? [];
    return filters.class && !rows.length ? imageItem(image, ofClass) : itemWithRows(image, rows);
  });
  return [finding && html("p", {}, severity(finding), finding.message), ...pagedGallery(items)];
}

// Returns the positions in `content.crops` of a class's crops that pass the filters.
function cropsOf(id, filters) {
  return range(...classes[id].crops).filter((at) => passes(images[content.crops[at][0]], filters));
}

function sheet(positions, start, stop) {
  const items = positions.map((at) => {
    const [index, row] = content.crops[at];
    return itemWithRows(images[index], [row]);
  });
  const tiles = range(start, stop).map((index) => {
    const tile = frame(items, index, async () => {
      const { src, score } = await packed("crops", positions[index]);
      const badge =
        score !== null && html("span", { class: "score" }, `${Math.round(100 * score)}%`);
      return html("span", {}, html("img", { src, alt: "" }), badge);
    });
    return fill(tile, { title: items[index].title }, []);
  });
  return html("div", { class: "sheet" }, tiles);
}

function showCrops(filters) {
  let order =
    "The objects that look least like their class come first, by colour, edges and shape.";
  if (hasScores) order = "The boxes with the lowest scores come first.";
  if (classes[filters.class]) {
    const {
      boxes,
      crops: [first, end],
    } = classes[filters.class];
    if (end - first < boxes)
      order += ` The page shows the first ${number(end - first)} of ${number(boxes)}.`;
    const positions = cropsOf(filters.class, filters);
    const summary = counted(positions.length, "box", "boxes");
    return [
      intro(order),
      ...paged(positions.length, 240, summary, (...part) => sheet(positions, ...part)),
    ];
  }
  const strips = Object.keys(classes)
    .map((id) => [id, cropsOf(id, filters)])
    .filter(([, positions]) => positions.length);
  const strip = ([id, positions]) => {
    const { name, color } = classes[id];
    const link = html(
      "a",
      { href: address({ ...filters, class: id, page: 0 }) },
      `Show ${number(positions.length)}`,
    );
    const heading = html("h2", {}, html("span", {}, swatch(color), name), link);
    const shown = sheet(positions, 0, Math.min(positions.length, CROPS_IN_A_STRIP));
    return html("section", { class: "panel strip" }, heading, shown);
  };
  const summary = counted(strips.length, "class", "classes");
  const show = (start, stop) => html("div", {}, strips.slice(start, stop).map(strip));
  return [intro(order), ...paged(strips.length, 20, summary, show)];
}

function showCopies(filters) {
  const groups = content.copies
    .map((group) => group.map((index) => images[index]))
    .filter((group) => group.some((image) => passes(image, filters)));
  const panel = (group) => {
    // One image of each split comes first, so that a long group shows where it leaks.
    const firsts = new Map(group.toReversed().map((image) => [image.split, image]));
    const items = [...new Set([...firsts.values()].reverse().concat(group))].map((each) =>
      imageItem(each),
    );
    const names = [...firsts.keys()].sort().map((split) => splits[split]);
    const warning = names.length > 1 && html("span", { class: "severity" }, "Across splits ");
    const title = html(
      "span",
      {},
      warning,
      `${counted(group.length, "image")} in ${names.join(", ")}`,
    );
    const more = items.length > 2 && action("Show all", () => viewer.open(items, 0));
    const cards = html("div", { class: "gallery" }, card(items, 0), card(items, 1));
    return html("section", { class: "panel" }, html("h3", {}, title, more), cards);
  };
  return [
    intro(
      "Images that look alike and have their boxes in the same places. A near-duplicate in another split makes evaluation scores too high.",
    ),
    ...paged(groups.length, 30, counted(groups.length, "group"), (start, stop) =>
      html("div", { class: "copies" }, groups.slice(start, stop).map(panel)),
    ),
  ];
}

function opinionMarks({ label, proposal }) {
  return [
    label && { box: label.box, text: `Label: ${label.text}`, color: LABEL_COLOR },
    proposal && {
      box: proposal.box,
      text: `Model: ${proposal.text}`,
      color: MODEL_COLOR,
      dashed: true,
    },
  ];
}

function showSuspects(filters) {
  const wanted = classes[filters.class]?.name;
  const chosen = content.suspects
    .map((suspect, rank) => ({ ...suspect, rank }))
    .filter(
      ({ image, kind, label, proposal }) =>
        passes(images[image], filters) &&
        (!filters.kind || kind === filters.kind) &&
        (!wanted || label?.name === wanted || proposal?.name === wanted),
    );
  const items = chosen.map((suspect) => {
    const restyle = (picture) =>
      emphasized(picture, () => false, opinionMarks(suspect).filter(Boolean));
    return imageItem(images[suspect.image], restyle, suspect.sentence);
  });
  const panel = (index) => {
    const suspect = chosen[index];
    const [label, proposal] = opinionMarks(suspect);
    // The label's side has the image's other labels too. The model's side has only the two boxes.
    const half = (text, color, restyle) =>
      html(
        "figure",
        {},
        html("figcaption", {}, swatch(color), text),
        frame(items, index, async () => draw(restyle(await packed("suspects", suspect.rank)))),
      );
    const labelled = (picture) => emphasized(picture, () => false, label ? [label] : []);
    const proposed = (picture) => ({
      ...picture,
      marks: [proposal, label && { ...label, faint: true }].filter(Boolean),
    });
    const { path, split } = images[suspect.image];
    return html(
      "section",
      { class: "panel suspect" },
      html(
        "h3",
        {},
        `${number(suspect.rank + 1)}. ${suspect.kind}`,
        html("span", { class: "note" }, `${splits[split]}, suspicion ${suspect.score.toFixed(2)}`),
      ),
      html(
        "div",
        { class: "pair" },
        half(label?.text ?? "Label: none", LABEL_COLOR, labelled),
        half(proposal?.text ?? "Model: nothing", MODEL_COLOR, proposed),
      ),
      html("p", {}, suspect.sentence),
      fileName(path),
    );
  };
  return [
    intro(
      `The likeliest errors come first. The model can be wrong too, so look before you change a label. ${tableNote(content.suspects, content.tables.suspects)}`,
    ),
    ...paged(chosen.length, 48, counted(chosen.length, "suspect"), (start, stop) =>
      html("div", { class: "suspects" }, range(start, stop).map(panel)),
    ),
  ];
}

function tableNote(shown, { name, rows }) {
  const part = shown.length < rows ? `The page has the first ${number(shown.length)}. ` : "";
  return `${part}${name} lists all ${number(rows)}.`;
}

function showToLabel(filters) {
  const items = content.toLabel
    .map((ranked, rank) => ({ ...ranked, rank }))
    .filter(({ image }) => passes(images[image], { name: filters.name }))
    .map(({ image, proposals, rank }) => {
      const marks = proposals.map(({ box, text }) => ({
        box,
        text,
        color: MODEL_COLOR,
        dashed: true,
      }));
      const item = imageItem(images[image], (picture) => ({ ...picture, marks }));
      return {
        ...item,
        note: `${number(rank + 1)}. The model sees ${counted(marks.length, "object")}`,
      };
    });
  const text = `Unlabelled images, with the model's boxes. Label them in this order. ${tableNote(content.toLabel, content.tables.toLabel)}`;
  return [intro(text), ...pagedGallery(items)];
}

// Returns a folded list of cases. Each is a text with the places, if any, that the viewer can show.
function caseList(summary, cases, link) {
  const list = html("ul");
  const row = ([text, places]) => {
    if (!places.length) return html("li", {}, text);
    const items = () => places.map(([index, rows]) => itemWithRows(images[index], rows));
    return html(
      "li",
      {},
      action(text, () => viewer.open(items(), 0)),
    );
  };
  const extend = () => {
    const start = list.children.length;
    const count = Math.min(CASES_AT_ONCE + start, 50 * CASES_AT_ONCE); // More with each click.
    list.append(...cases.slice(start, start + count).map(row));
    more.hidden = list.children.length === cases.length;
  };
  const more = html("button", { onclick: extend }, "Show more");
  const ontoggle = () => list.children.length || extend();
  return html("details", { ontoggle }, html("summary", {}, summary), link, list, more);
}

function badge(count) {
  return html("span", { class: "count" }, number(count));
}

function severity({ isError }) {
  return html(
    "span",
    { class: isError ? "severity error" : "severity" },
    isError ? "Error " : "Warning ",
  );
}

function showLeftOut({ name = "" }) {
  const lists = content.leftOut.map(({ kind, reason, count, cases }) => {
    const chosen = cases.filter(([text]) => text.toLowerCase().includes(name.toLowerCase()));
    const list = caseList([`${kind}: ${reason}`, badge(name ? chosen.length : count)], chosen);
    list.open = Boolean(name) || chosen.length <= 10;
    return chosen.length > 0 && list;
  });
  const panel = html("section", { class: "panel" }, lists);
  return [
    intro("What training would not use, and why."),
    lists.some(Boolean) ? panel : html("p", {}, "Nothing."),
  ];
}

function listFindings() {
  const lists = findings.map((finding, index) => {
    const summary = [severity(finding), finding.message];
    if (!finding.cases.length) return html("p", { class: "plain" }, summary);
    const count = placesOf(finding).size;
    const href = address({ tab: "images", finding: String(index) });
    const link = count > 0 && html("a", { href }, `Show ${counted(count, "image")} in the gallery`);
    const list = caseList([...summary, badge(finding.cases.length)], finding.cases, link);
    list.open = finding.cases.length <= 5;
    return list;
  });
  let verdict = findings.length ? "" : "No problems were found. Some label errors can be found only with a model.";
  if (findings.some((finding) => finding.isError)) {
    verdict =
      "Training refuses this data until the errors are fixed. The page shows what could be read.";
  }
  const children = [html("h2", {}, "Findings"), verdict && html("p", {}, verdict), lists];
  fill(document.getElementById("findings"), {}, children);
}

const totalBoxes = Object.values(classes).reduce((sum, { boxes }) => sum + boxes, 0);
const totalLeftOut = content.leftOut.reduce((sum, { cases }) => sum + cases.length, 0);
const TABS = {
  overview: { title: "Overview", filters: [], show: () => [] },
  images: {
    title: "Images",
    count: images.length,
    filters: ["class", "split", "finding", "name", "order"],
    show: showImages,
  },
  crops: {
    title: "Crops",
    count: totalBoxes,
    filters: ["class", "split", "name"],
    show: showCrops,
  },
  ...(content.tables.suspects && {
    suspects: {
      title: "Suspect labels",
      count: content.tables.suspects.rows,
      filters: ["class", "split", "kind", "name"],
      show: showSuspects,
    },
  }),
  ...(content.tables.toLabel && {
    next: {
      title: "To label",
      count: content.tables.toLabel.rows,
      filters: ["name"],
      show: showToLabel,
    },
  }),
  copies: {
    title: "Near-duplicates",
    count: content.copies.length,
    filters: ["split", "name"],
    show: showCopies,
  },
  left: { title: "Left out", count: totalLeftOut, filters: ["name"], show: showLeftOut },
};

const form = document.getElementById("filters");
const control = (name) => form.elements.namedItem(name);

function offer(name, everything, options) {
  const listed = [[everything, ""], ...options].map(([text, value]) => new Option(text, value));
  control(name).append(...listed);
}

function render() {
  const values = state();
  const current = values.tab in TABS ? values.tab : "overview";
  const tab = TABS[current];
  const links = Object.entries(TABS).map(([key, { title, count, filters }]) => {
    const kept = Object.fromEntries(filters.map((name) => [name, values[name]]));
    const attributes = {
      href: address({ tab: key, ...kept }),
      "aria-current": key === current && "page",
    };
    return html("a", attributes, title, count !== undefined && badge(count));
  });
  document.getElementById("tabs").replaceChildren(...links);
  document.getElementById("overview").hidden = current !== "overview";
  form.hidden = !tab.filters.length;
  for (const field of form.elements) {
    field.parentElement.hidden = !tab.filters.includes(field.name);
    field.value = values[field.name] ?? "";
    field.classList.toggle("chosen", Boolean(field.value));
  }
  nearViewport.disconnect();
  document.getElementById("view").replaceChildren(...tab.show(values).filter(Boolean));
}

const byName = Object.entries(classes).sort(([, a], [, b]) => a.name.localeCompare(b.name));
offer(
  "class",
  "all",
  byName.map(([id, { name, boxes }]) => [`${name} (${number(boxes)})`, id]),
);
offer(
  "split",
  "all",
  splits.map((name, index) => [name, index]),
);
offer(
  "kind",
  "all",
  [...new Set(content.suspects.map(({ kind }) => kind))].sort().map((kind) => [kind, kind]),
);
offer(
  "order",
  Object.keys(ORDERS)[0],
  Object.keys(ORDERS)
    .slice(1)
    .map((name) => [name, name]),
);
offer(
  "finding",
  "any or none",
  findings.flatMap((finding, index) => {
    const count = placesOf(finding).size;
    return count
      ? [[`${finding.message.split(/[.,] /)[0].slice(0, 80)} (${number(count)})`, index]]
      : [];
  }),
);
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", ({ target }) => {
  const next = address({ ...state(), [target.name]: target.value, page: 0 });
  // Each typed letter should not be a step in the browser's history.
  history[target.type === "search" ? "replaceState" : "pushState"](null, "", next);
  render();
});
addEventListener("hashchange", render);
shapeCards(document.body, content.aspect);
listFindings();
render();
