// Paints one view of a scene. A view has `axes`, `layers`, and the `pixels` of its picture. `state`
// is the viewer's.

const LABEL_COLOURS = ['#ffd23f', '#3fe0ff', '#ff6ec7', '#7dff6a', '#ff9a3c', '#b59bff', '#4dffc3'];
const SCALES = {
  jacobian: [[33, 102, 172], [247, 247, 247], [178, 24, 43]],
  error: [[13, 8, 135], [204, 71, 120], [240, 249, 33]],
  confidence: [[240, 249, 33], [204, 71, 120], [13, 8, 135]],
};

function labelColour(id) {
  return LABEL_COLOURS[Math.abs(Number(id) - 1) % LABEL_COLOURS.length];
}

// Its red, green and blue, from 0 to 255.
function scanPlanes(view, name, state) {
  const layer = view.layers[name] ?? view.layers.fixed;
  const [low, high] = (layer.isCt && state.ctWindow) || layer.window;
  const middle = (low + high) / 2 + state.level * (high - low);
  const width = (high - low) * state.width;
  const greys = Uint8ClampedArray.from(valuesOfLevels(layer), v => 255 * ((v - middle) / width + 0.5));
  const planes = Array.from({length: layer.channels}, (_, channel) =>
    sliceOf(layer, view.axes, state.place, view.pixels, {channel, smooth: true})
        .map(level => greys[Math.round(level)]));
  return [0, 1, 2].map(channel => planes[channel] ?? planes[0]);
}

// 1 where the slope is among the steepest, and steeper than on either side.
function edgesOf(grey, [width, height]) {
  const reach = Math.max(1, Math.round(Math.max(width, height) / 250));
  const slopes = new Float32Array(grey.length);
  const across = new Int32Array(grey.length);
  const row = reach * width;
  for (let y = reach + 1; y < height - reach - 1; ++y) {
    for (let x = reach + 1, n = y * width + x; x < width - reach - 1; ++x, ++n) {
      const diagonal = grey[n + row + reach] - grey[n - row - reach];
      const other = grey[n - row + reach] - grey[n + row - reach];
      const dx = 2 * (grey[n + reach] - grey[n - reach]) + diagonal + other;
      const dy = 2 * (grey[n + row] - grey[n - row]) + diagonal - other;
      slopes[n] = Math.hypot(dx, dy);
      across[n] = Math.round(dx / slopes[n]) + width * Math.round(dy / slopes[n]);
    }
  }
  const sample = slopes.filter((slope, n) => n % 7 === 0 && slope > 8).sort();
  const least = sample[Math.floor(0.72 * sample.length)];
  return slopes.map((s, n) => s > least && s >= slopes[n + across[n]] && s > slopes[n - across[n]]);
}

// Returns a function from a pixel's offset and channel to its colour.
function painterOf(view, state) {
  const {mode, stage} = state;
  const fixed = scanPlanes(view, 'fixed', state);
  if (mode === 'fixed') return (n, c) => fixed[c][n];
  if (mode in SCALES) {
    const layer = view.layers[mode];
    const shades = sliceOf(layer, view.axes, state.place, view.pixels);
    return (n, c) => {
      if (shades[n] < 2) return shades[n] === 0 ? fixed[c][n] : [0, 255, 0][c];
      const at = 2 * (shades[n] - 2) / (layer.shades - 1);
      const [from, to] = at < 1 ? SCALES[mode] : SCALES[mode].slice(1);
      return 0.25 * fixed[c][n] + 0.75 * (from[c] + (at < 1 ? at : at - 1) * (to[c] - from[c]));
    };
  }
  if (mode === 'lattice') return (n, c) => 0.55 * fixed[c][n];
  const moving = scanPlanes(view, stage, state);
  if (mode === 'moving') return (n, c) => moving[c][n];
  if (mode === 'edges') {
    const edges = edgesOf(fixed[1], view.pixels);
    return (n, c) => (edges[n] ? [0, 230, 255][c] : moving[c][n]);
  }
  if (mode === 'checkerboard') {
    const [width] = view.pixels;
    const side = Math.ceil(Math.max(...view.pixels) / (7 * state.zoom));
    return (n, c) => ((Math.floor(n % width / side) + Math.floor(n / width / side)) % 2 ? moving : fixed)[c][n];
  }
  // Two grey scans get opposite colours, which add up to grey where they agree.
  if (view.layers.fixed.channels === 1) return (n, c) => (c === 1 ? moving : fixed)[c][n];
  return (n, c) => (fixed[c][n] + moving[c][n]) / 2;
}

function pictureOf(view, state) {
  const [width, height] = view.pixels;
  const colourAt = painterOf(view, state);
  const image = new ImageData(width, height);
  for (let n = 0; n < width * height; ++n) {
    for (let c = 0; c < 3; ++c) image.data[4 * n + c] = colourAt(n, c);
    image.data[4 * n + 3] = 255;
  }
  const canvas = new OffscreenCanvas(width, height);
  canvas.getContext('2d').putImageData(image, 0, 0);
  return canvas;
}

// Marching squares. Returns a map from each id to its outline, whose points `at` places.
function outlinesOf(layer, view, state, at) {
  const [width, height] = view.axes.map(axis => layer.counts[axis]);
  const ids = sliceOf(layer, view.axes, state.place, [width, height]);
  const idAt = (x, y) => (x < 0 || y < 0 || x >= width || y >= height ? 0 : ids[y * width + x]);
  const paths = new Map();
  for (let y = 0; y <= height; ++y) {
    for (let x = 0; x <= width; ++x) {
      // The pixels around the corner (x, y), clockwise, and the point between each and the next.
      const around = [idAt(x - 1, y - 1), idAt(x, y - 1), idAt(x, y), idAt(x - 1, y)];
      if (around.every(own => own === around[0])) continue;
      const between = [[x, y - 0.5], [x + 0.5, y], [x, y + 0.5], [x - 0.5, y]];
      for (const own of new Set(around)) {
        const id = layer.ids[own - 1];
        if (own === 0 || (state.label !== null && id !== state.label)) continue;
        if (!paths.has(id)) paths.set(id, new Path2D());
        between.filter((_, n) => (around[n] === own) !== (around[(n + 1) % 4] === own))
            .forEach(([u, v], n) => paths.get(id)[n % 2 ? 'lineTo' : 'moveTo'](...at(u / width, v / height)));
      }
    }
  }
  return paths;
}

function stroke(context, path, colour, width) {
  Object.assign(context, {strokeStyle: colour, lineWidth: width, lineCap: 'round', lineJoin: 'round'});
  context.stroke(path);
}

function paintContours(context, view, state, at) {
  const outlines = name => (view.layers[name] ? [...outlinesOf(view.layers[name], view, state, at)] : []);
  const [target, carried] = [outlines('fixedLabel'), outlines(`${state.stage}Label`)];
  // The halo keeps a light line visible on bright tissue.
  for (const [, path] of [...target, ...carried]) stroke(context, path, '#0006', 2.6);
  for (const [, path] of target) stroke(context, path, '#fff', 1);
  for (const [id, path] of carried) stroke(context, path, labelColour(id), 1.4);
}

// Each moving landmark near the slice as a dot, on a line from its fixed twin.
function paintLandmarks(context, scene, view, state, at) {
  const [across, down, through] = view.axes;
  const isFlat = scene.blocks.length === 1 && !scene.scrolls;
  const [targets, misses, dots] = [new Path2D(), new Path2D(), new Path2D()];
  scene.fixedPoints.forEach((fixed, n) => {
    const awayMm = Math.abs(fixed[through] - state.place[through]) * scene.mm[through];
    if (!isFlat && awayMm > Math.max(...scene.mm) / 25) return;
    const moving = scene[`${state.stage}Points`][n];
    const [from, to] = [fixed, moving].map(point => at(point[across], point[down]));
    for (const [path, start, end] of [[targets, from, from], [misses, from, to], [dots, to, to]]) {
      path.moveTo(...start);
      path.lineTo(end[0] + 0.01, end[1]);
    }
  });
  stroke(context, targets, '#000', 9);
  stroke(context, targets, '#3fe0ff', 7);
  stroke(context, misses, '#ffb000', 1.5);
  stroke(context, dots, '#000', 5.5);
  stroke(context, dots, '#ffb000', 4);
}

function paintLattice(context, view, state, at) {
  const layer = view.layers.lattice;
  const [columns, rows] = view.axes.map(axis => layer.counts[axis]);
  const [u, v] = view.axes.slice(0, 2).map(channel =>
    sliceOf(layer, view.axes, state.place, [columns, rows], {channel}).map(own => own / 2000 - 10));
  const node = (i, j) => at((i + 0.5) / columns + u[j * columns + i], (j + 0.5) / rows + v[j * columns + i]);
  const path = new Path2D();
  for (let j = 0; j < rows; ++j) {
    for (let i = 0; i < columns; ++i) path[i ? 'lineTo' : 'moveTo'](...node(i, j));
  }
  for (let i = 0; i < columns; ++i) {
    for (let j = 0; j < rows; ++j) path[j ? 'lineTo' : 'moveTo'](...node(i, j));
  }
  stroke(context, path, '#6fe3ff', 0.9);
}

// Short marks at the panel's rim, where the other slices cross this one.
function paintTicks(context, [x, y], {width, height}) {
  const path = new Path2D(`M${x},0v8M${x},${height}v-8M0,${y}h8M${width},${y}h-8`);
  stroke(context, path, '#9aa7b6', 1.5);
}

// `at` gives the point of the canvas for shares across and down the view.
function paint(canvas, scene, view, state, at) {
  const size = canvas.getBoundingClientRect();
  canvas.width = size.width * devicePixelRatio;
  canvas.height = size.height * devicePixelRatio;
  const context = canvas.getContext('2d');
  context.scale(devicePixelRatio, devicePixelRatio);
  const [[left, top], [right, bottom]] = [at(0, 0), at(1, 1)];
  context.drawImage(pictureOf(view, state), left, top, right - left, bottom - top);
  if (state.mode === 'lattice') paintLattice(context, view, state, at);
  if (state.showsContours) paintContours(context, view, state, at);
  if (scene.fixedPoints && state.showsLandmarks) paintLandmarks(context, scene, view, state, at);
  if (scene.scrolls) paintTicks(context, at(...view.axes.map(axis => state.place[axis])), size);
}

