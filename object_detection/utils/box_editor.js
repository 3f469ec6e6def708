// Drag to draw a box. Boxes are [ymin, xmin, ymax, xmax], as fractions of their image.
function editBoxes(sources, callback) {
  const root = (document.querySelector("#output-area") || document.body).appendChild(document.createElement("div"));
  const add = (parent, tag, properties) => parent.appendChild(Object.assign(document.createElement(tag), properties));
  const bar = add(root, "p"), canvas = add(root, "canvas", { style: "max-width: 100%; cursor: crosshair; touch-action: none" });
  const image = new Image(), boxes = sources.map(() => []);
  let index = 0, start = null;

  function draw(draft) {
    const pen = canvas.getContext("2d"), { width, height } = Object.assign(canvas, { width: image.width, height: image.height });
    pen.drawImage(image, 0, 0);
    Object.assign(pen, { strokeStyle: "red", lineWidth: Math.max(2, width / 300) });
    for (const [ymin, xmin, ymax, xmax] of [...boxes[index], ...(draft ? [draft] : [])]) {
      pen.strokeRect(xmin * width, ymin * height, (xmax - xmin) * width, (ymax - ymin) * height);
    }
    status.textContent = ` Image ${index + 1} of ${sources.length}`;
  }
  function point(event) {
    const { top, left, height, width } = canvas.getBoundingClientRect();
    return [(event.clientY - top) / height, (event.clientX - left) / width].map((x) => Math.min(Math.max(x, 0), 1));
  }
  const span = (a, b) => [Math.min(a[0], b[0]), Math.min(a[1], b[1]), Math.max(a[0], b[0]), Math.max(a[1], b[1])];
  const go = (step) => (image.src = sources[(index = (index + step + sources.length) % sources.length)]);

  const actions = {
    Previous: () => go(-1),
    Next: () => go(1),
    Undo: () => (boxes[index].pop(), draw()),
    Submit: async () => {
      await google.colab.kernel.invokeFunction(callback, [boxes], {});
      status.textContent = " The boxes are stored.";
    },
  };
  for (const [textContent, onclick] of Object.entries(actions)) add(bar, "button", { textContent, onclick });
  const status = add(bar, "span");
  canvas.onpointerdown = (event) => (canvas.setPointerCapture(event.pointerId), (start = point(event)));
  canvas.onpointermove = (event) => start && draw(span(start, point(event)));
  canvas.onpointerup = (event) => {
    const box = start && span(start, point(event));
    if (box && box[2] > box[0] && box[3] > box[1]) boxes[index].push(box);
    start = null;
    draw();
  };
  image.onload = () => draw();
  go(0);
}
