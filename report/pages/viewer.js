// Draws one pair's pictures into #viewer. They are a JSON list of views (see pair_views.cpp):
//   name, sides      "axial"; the patient's side at the left, right, top and bottom
//   pixels, mm       the width and height
//   images, labels   each {fixed, before, after}, or null where there is none. An image is a data
//                    URL. A label is [id, run length, id, run length, ...], row by row.
//   points           for some landmarks, {fixed, before, after}, each [x, y] in pixels
//   jacobian         a data URL
//   lattice          columns and rows of nodes at the centres of equal cells, and each node's shift
//                    (x, y) in fiftieths of a cell
'use strict';

const LABEL_COLOURS = ['#ffd23f', '#3fe0ff', '#ff6ec7', '#7dff6a', '#ff9a3c', '#b59bff'];

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

function svgElement(tag, attributes, ...children) {
  const node = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// Marching squares. Returns a map from each id to the path of its outline.
function outlines(runs, [width, height]) {
  const ids = new Int32Array(width * height);
  for (let n = 0, at = 0; n < runs.length; at += runs[n + 1], n += 2) {
    ids.fill(runs[n], at, at + runs[n + 1]);
  }
  const idAt = (x, y) => (x < 0 || y < 0 || x >= width || y >= height ? 0 : ids[y * width + x]);
  const paths = new Map();
  for (let y = 0; y <= height; ++y) {
    for (let x = 0; x <= width; ++x) {
      // The pixels around the corner (x, y), clockwise, and the point between each and the next.
      const around = [idAt(x - 1, y - 1), idAt(x, y - 1), idAt(x, y), idAt(x - 1, y)];
      if (around.every(id => id === around[0])) continue;
      const between = [[x, y - 0.5], [x + 0.5, y], [x, y + 0.5], [x - 0.5, y]];
      for (const id of new Set(around)) {
        if (id === 0) continue;
        const ends = between.filter((_, n) => (around[n] === id) !== (around[(n + 1) % 4] === id));
        const segments = ends.map((point, n) => (n % 2 ? 'L' : 'M') + point).join('');
        paths.set(id, (paths.get(id) ?? '') + segments);
      }
    }
  }
  return paths;
}

function contours(view, stage) {
  if (!view.labels[stage]) return [];
  const paths = [...outlines(view.labels[stage], view.pixels)];
  // The halo keeps a light line visible on bright tissue.
  const halo = svgElement('path', {class: 'contour halo', d: paths.map(([, d]) => d).join('')});
  return [halo, ...paths.map(([id, d]) => stage === 'fixed'
    ? svgElement('path', {class: 'contour target', d})
    : svgElement('path', {class: 'contour', d, stroke: LABEL_COLOURS[Math.abs(id - 1) % 6]}))];
}

// Each moving landmark as a dot, on a line from its fixed twin.
function landmarks({points = []}, stage) {
  const path = (name, piece) => svgElement('path', {class: name, d: points.map(piece).join('')});
  const dots = (name, of) => path(name, point => `M${point[of]}h0`);
  const targets = [dots('landmark halo', 'fixed'), dots('landmark target', 'fixed')];
  if (stage === 'fixed') return targets;
  return [...targets, path('miss', point => `M${point.fixed}L${point[stage]}`), dots('landmark', stage)];
}

// The lattice with `share` of its shifts.
function latticePath({pixels: [width, height], lattice: {columns, rows, shifts}}, share) {
  const point = (i, j) => {
    const at = 2 * (j * columns + i);
    return [(i + 0.5 + share * shifts[at] / 50) * width / columns,
            (j + 0.5 + share * shifts[at + 1] / 50) * height / rows];
  };
  const line = (count, pointAt) => 'M' + Array.from({length: count}, (_, n) => pointAt(n)).join('L');
  let d = '';
  for (let j = 0; j < rows; ++j) d += line(columns, i => point(i, j));
  for (let i = 0; i < columns; ++i) d += line(rows, j => point(i, j));
  return d;
}

function layer(view, className, url, ...overlays) {
  const [width, height] = view.pixels;
  const stretch = {preserveAspectRatio: 'none'};
  return svgElement('svg', {class: className, viewBox: `0 0 ${width} ${height}`, ...stretch},
                    svgElement('image', {href: url, width, height, ...stretch}), ...overlays);
}

function panel(view, ...layers) {
  const node = element('div', 'panel', ...layers);
  node.style.aspectRatio = view.mm.join('/');
  [...view.sides].forEach((side, n) => node.append(element('span', `side side-${n}`, side)));
  return node;
}

// The columns, each a title and a function that draws it for one view.
function columnsFor({images, jacobian}) {
  const stage = (view, name) => layer(view, name, view.images[name] ?? view.images.fixed,
                                      ...contours(view, 'fixed'), ...contours(view, name),
                                      ...landmarks(view, name));
  const columns = [
    ['Fixed', view => panel(view, layer(view, '', view.images.fixed, ...contours(view, 'fixed'),
                                        ...landmarks(view, 'fixed')))],
    ['Moving', view => panel(view, stage(view, 'before'))],
    [images.after ? 'Warped' : 'Predicted label',
     view => panel(view, stage(view, 'before'), stage(view, 'after'), element('div', 'wipe'))],
  ];
  if (!jacobian) return columns;
  const lattice = view => Object.assign(svgElement('path', {class: 'lattice'}), {view});
  return [...columns,
          ['Deformed grid', view => panel(view, layer(view, 'dim', view.images.before, lattice(view)))],
          ['Jacobian', view => panel(view, layer(view, '', view.jacobian))]];
}

function legendFor({labels, points, jacobian}) {
  const entry = (key, text) => element('span', '', element('i', key), text);
  return [labels.fixed && entry('key-target', 'fixed label'),
          labels.before && entry('key-moving', 'moving labels'),
          points && entry('key-fixed-point', 'fixed landmarks near the slice'),
          points && entry('key-moving-point', 'moving landmarks'),
          jacobian && element('span', '', 'volume ×½', element('i', 'key-jacobian'), '×2'),
          jacobian && entry('key-folded', 'folded')].filter(Boolean);
}

function applySlider() {
  const share = document.getElementById('slider').value / 100;
  document.getElementById('viewer').style.setProperty('--after', share);
  for (const path of document.querySelectorAll('.lattice')) {
    path.setAttribute('d', latticePath(path.view, share));
  }
}

// `source` is the element that holds the JSON, or null for a pair without pictures.
function showPictures(source, title) {
  const grid = document.getElementById('views');
  document.getElementById('viewer-title').textContent = title;
  document.getElementById('legend').replaceChildren();
  if (!source) return grid.replaceChildren(element('p', 'empty', 'No pictures of this pair.'));
  const views = JSON.parse(source.textContent);
  const columns = columnsFor(views[0]);
  grid.style.setProperty('--columns', columns.length);
  grid.replaceChildren(element('span', ''), ...columns.map(([name]) => element('h3', '', name)));
  // One scale for all the views, at which the longest side of any fills a cell.
  const longest = Math.max(...views.flatMap(view => view.mm));
  for (const view of views) {
    grid.append(element('h3', 'view-name', view.name));
    for (const [, draw] of columns) {
      const node = draw(view);
      node.style.width = `${100 * view.mm[0] / longest}%`;
      grid.append(element('div', 'cell', node));
    }
  }
  document.getElementById('legend').append(...legendFor(views[0]));
  applySlider();
}

if (document.getElementById('viewer')) {
  document.getElementById('slider').addEventListener('input', applySlider);
  document.getElementById('contours').addEventListener('change', event => {
    document.getElementById('viewer').classList.toggle('no-contours', !event.target.checked);
  });
  const first = document.getElementById('pictures-0');
  showPictures(first, first?.dataset.title);
}
