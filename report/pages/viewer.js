// The viewer's controls, by mouse and by keyboard.

// `sides` are the patient's, at the left, right, top and bottom.
const VIEWS = [{name: 'axial', axes: [0, 1, 2], sides: 'RLAP'},
               {name: 'coronal', axes: [0, 2, 1], sides: 'RLSI'},
               {name: 'sagittal', axes: [1, 2, 0], sides: 'APSI'}];
// Each with its title, and the layer that it needs.
const MODES = {
  fixed: ['Fixed', 'fixed'], moving: ['Moving', 'before'], blend: ['Blend', 'after'],
  checkerboard: ['Checkerboard', 'after'], edges: ['Edges', 'after'], lattice: ['Grid', 'lattice'],
  jacobian: ['Jacobian', 'jacobian'], error: ['Error', 'error'], confidence: ['Confidence', 'confidence'],
};
const CT_WINDOWS = {'soft tissue': [-160, 240], lung: [-1350, 150], bone: [-500, 1300]};

const byId = id => document.getElementById(id);
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

class Viewer {
  // What the reader has chosen stays from one pair to the next.
  state = {mode: 'checkerboard', stage: 'after', showsLandmarks: true};

  async show(number, title) {
    const source = byId(`scene-${number}`);
    const loading = this.loading = source && loadScene(source.textContent);
    const scene = await loading;
    if (loading !== this.loading) return;
    byId('viewer-title').textContent = title ?? source?.dataset.title;
    byId('details').innerHTML = byId(`details-${number}`)?.textContent ?? '';
    for (const row of byId('details').querySelectorAll('[data-label]')) {
      row.querySelector('i').style.background = labelColour(row.dataset.label);
    }
    this.scene = scene;
    if (!scene) {
      for (const id of ['modes', 'options', 'legend', 'hints']) byId(id).replaceChildren();
      return byId('views').replaceChildren('The page has no room for these pictures.');
    }
    this.layers = scene.blocks[0].layers;
    if (!this.layers[MODES[this.state.mode][1]]) this.state.mode = 'fixed';
    // The contours of many structures would hide two scans.
    const structures = (this.layers.afterLabel ?? this.layers.fixedLabel)?.ids.length;
    this.state.showsContours ??= structures <= 20 || !this.layers.after;
    this.layOut();
    this.reset();
  }

  reset() {
    const {focus, interest} = this.scene;
    const zoom = clamp(0.6 / interest, 1, 3);
    this.change({place: [...focus], centre: zoom > 1 ? [...focus] : [0.5, 0.5, 0.5], zoom,
                 level: 0, width: 1, ctWindow: null, label: null});
  }

  change(changes) {
    Object.assign(this.state, changes);
    this.pending ??= requestAnimationFrame(() => {
      this.pending = null;
      if (this.scene) this.draw();
    });
  }

  layOut() {
    const {scene} = this;
    this.views = VIEWS.flatMap(view => {
      const block = scene.blocks.find(({axes}) => scene.scrolls || axes[2] === view.axes[2]);
      if (!block) return [];
      const mm = view.axes.slice(0, 2).map(axis => scene.mm[axis]);
      const sharpest = Math.max(480, ...block.layers.fixed.size);
      const pixels = mm.map(own => Math.ceil(sharpest * own / Math.max(...mm)));
      return [{...view, layers: block.layers, mm, pixels}];
    });
    const tallest = Math.max(...this.views.map(view => view.mm[1]));
    const widths = this.views.map(view => Math.max(view.mm[0], 0.5 * tallest));
    const panels = byId('views');
    panels.style.gridTemplateColumns = widths.map(mm => `${100 * mm / tallest}fr`).join(' ');
    panels.style.aspectRatio = widths.reduce((a, b) => a + b) / tallest;
    panels.replaceChildren(...this.views.map(view => this.panelOf(view)));
    byId('hints').textContent = [
      scene.scrolls && 'Slices: wheel, ↑ ↓ or click', 'Zoom: Ctrl + wheel, or + −', 'Move: drag',
      'Window: Shift + drag, or Shift + arrows', this.layers.before && 'Before and after: B',
      'Pictures: 1 to 9', 'Reset: R',
      scene.blocks.length > 1 && 'Only the worst pairs of a report have every slice',
    ].filter(Boolean).map(hint => hint.replaceAll(' ', '\u00a0')).join('  ·  ');
    this.addControls();
  }

  panelOf(view) {
    view.canvas = element('canvas', {tabIndex: 0, ariaLabel: this.scene.hasSides ? view.name : 'picture'});
    view.caption = element('span', {className: 'caption'});
    const sides = [...(this.scene.hasSides ? view.sides : '')];
    this.listenToMouse(view);
    view.canvas.addEventListener('keydown', event => this.onPanelKey(event, view));
    return element('div', {className: 'panel'}, view.canvas, view.caption,
                   ...sides.map((side, n) => element('span', {className: `side side-${n}`}, side)));
  }

  // `this.controls` brings each into line with the state.
  addControls() {
    const {state, layers} = this;
    this.controls = [];
    const button = (title, isOn, changes) => {
      const node = element('button', {onclick: () => this.change(changes())}, title);
      this.controls.push(() => (node.ariaPressed = isOn()));
      return node;
    };
    const choice = (title, key, value) => button(title, () => state[key] === value, () => ({[key]: value}));
    const toggle = (title, key) => button(title, () => state[key], () => ({[key]: !state[key]}));
    const slider = (title, min, max, read, changes) => {
      const input = element('input', {type: 'range', min, max, step: 0.01});
      input.oninput = () => this.change(changes(input.valueAsNumber));
      this.controls.push(() => (input.value = read()));
      return element('label', {}, title, input);
    };
    const group = (...nodes) => element('div', {role: 'group'}, ...nodes);
    byId('modes').replaceChildren(...Object.entries(MODES).filter(([, [, layer]]) => layers[layer])
        .map(([mode, [title]]) => choice(layers.before || mode !== 'fixed' ? title : 'Scan', 'mode', mode)));
    byId('options').replaceChildren(...[
      layers.before && group(choice('Before', 'stage', 'before'), choice('After', 'stage', 'after')),
      (layers.fixedLabel || layers.afterLabel) && toggle('Contours', 'showsContours'),
      this.scene.fixedPoints && toggle('Landmarks', 'showsLandmarks'),
      (layers.fixed.isCt || layers.before?.isCt) &&
          group(...Object.entries(CT_WINDOWS).map(([name, range]) => choice(name, 'ctWindow', range))),
      slider('Zoom', 0, 4, () => Math.log2(state.zoom), value => this.zoomedTo(2 ** value)),
      slider('Brightness', -1, 1, () => -state.level, value => ({level: -value})),
      slider('Contrast', -3, 3, () => -Math.log2(state.width), value => ({width: 2 ** -value})),
      element('button', {onclick: () => this.reset()}, 'Reset'),
    ].filter(Boolean));
  }

  zoomedTo(zoom) {
    return zoom <= 1 ? {zoom: 1, centre: [0.5, 0.5, 0.5]}
                     : {zoom: Math.min(zoom, 16), ...(this.state.zoom === 1 && {centre: [...this.state.place]})};
  }

  // The size of a view's picture on the screen, and where its top left corner is in the canvas.
  placing(view) {
    const {width, height} = view.canvas.getBoundingClientRect();
    const scale = this.state.zoom * Math.min(width / view.mm[0], height / view.mm[1]);
    const size = view.mm.map(mm => scale * mm);
    const corner = [width, height].map((room, n) => size[n] <= room ? (room - size[n]) / 2
        : clamp(room / 2 - this.state.centre[view.axes[n]] * size[n], room - size[n], 0));
    return {size, corner};
  }

  scroll(view, steps) {
    if (!this.scene.scrolls) return;
    const axis = view.axes[2];
    const count = view.layers.fixed.counts[axis];
    const slice = clamp(voxelAt(this.state.place[axis], count) + steps, 0, count - 1);
    this.change({place: this.state.place.with(axis, (slice + 0.5) / count)});
  }

  adjustWindow(wider, brighter) {
    this.change({width: clamp(this.state.width * 2 ** wider, 1 / 8, 8),
                 level: clamp(this.state.level - brighter, -1, 1)});
  }

  // By so many pixels of the screen.
  pan(view, shift) {
    const {size} = this.placing(view);
    const centre = [...this.state.centre];
    shift.forEach((by, n) => (centre[view.axes[n]] = clamp(centre[view.axes[n]] - by / size[n], 0, 1)));
    this.change({centre});
  }

  listenToMouse(view) {
    const {canvas} = view;
    let travel = 0;
    canvas.addEventListener('wheel', event => {
      if (this.scene.scrolls || event.ctrlKey) event.preventDefault();
      if (event.ctrlKey) this.change(this.zoomedTo(this.state.zoom * 1.2 ** -Math.sign(event.deltaY)));
      else this.scroll(view, Math.sign(event.deltaY));
    });
    canvas.onpointerdown = event => {
      travel = 0;
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = ({buttons, shiftKey, movementX: x, movementY: y}) => {
      if (buttons !== 1) return;
      travel += Math.hypot(x, y);
      if (shiftKey) this.adjustWindow(x / 150, -y / 400);
      else this.pan(view, [x, y]);
    };
    canvas.onclick = ({offsetX, offsetY}) => {
      if (travel > 3 || !this.scene.scrolls) return;
      const {size, corner} = this.placing(view);
      const place = [...this.state.place];
      [offsetX, offsetY].forEach((at, n) => (place[view.axes[n]] = clamp((at - corner[n]) / size[n], 0, 1)));
      this.change({place});
    };
  }

  onPanelKey(event, view) {
    const arrow = {ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1],
                   PageUp: [0, -10], PageDown: [0, 10]}[event.key];
    if (!arrow) return;
    event.preventDefault();
    const [x, y] = arrow;
    if (event.shiftKey) this.adjustWindow(x / 5, -y / 20);
    else if (x === 0 && this.scene.scrolls) this.scroll(view, y);
    else this.pan(view, [-30 * x, -30 * y]);
  }

  onKey({key, ctrlKey, metaKey, altKey}) {
    if (!this.scene || ctrlKey || metaKey || altKey) return;
    const {state} = this;
    const letter = key.toLowerCase();
    if (/^[1-9]$/.test(key)) byId('modes').children[key - 1]?.click();
    if (key === '+' || key === '=') this.change(this.zoomedTo(state.zoom * 1.25));
    if (key === '-') this.change(this.zoomedTo(state.zoom / 1.25));
    if (letter === 'b' && this.layers.before) this.change({stage: state.stage === 'after' ? 'before' : 'after'});
    if (letter === 'c') this.change({showsContours: !state.showsContours});
    if (letter === 'r') this.reset();
  }

  // Shows its contour alone, in the slices that have most of it. A second call shows all again.
  chooseStructure(id) {
    if (!this.scene) return;
    if (id === this.state.label) return this.change({label: null});
    const layer = [this.layers.fixedLabel, this.layers.afterLabel].find(own => own?.ids.includes(id));
    if (layer && this.scene.scrolls) {
      const stored = layer.ids.indexOf(id) + 1;
      const areas = layer.counts.map(count => new Array(count).fill(0));
      for (let n = layer.values.indexOf(stored); n >= 0; n = layer.values.indexOf(stored, n + 1)) {
        areas.forEach((own, axis) => ++own[Math.floor(n / layer.strides[axis]) % own.length]);
      }
      const place = areas.map(own => (own.indexOf(Math.max(...own)) + 0.5) / own.length);
      this.change({place, centre: [...place]});
    }
    this.change({label: id, showsContours: true});
  }

  legend() {
    const {state: {mode, showsContours, showsLandmarks}, layers, scene} = this;
    const key = (background, text, className = '') =>
      element('span', {}, element('i', {className, style: `background: ${background}`}), text);
    const scale = (low, high) => element('span', {}, low, key(
        `linear-gradient(90deg, ${SCALES[mode].map(colour => `rgb(${colour})`)})`, high, 'scale'));
    return [
      mode === 'blend' && layers.fixed.channels === 1 &&
          [key('#f0f', 'brighter in the fixed scan'), key('#0f0', 'brighter in the moving scan')],
      mode === 'checkerboard' && 'The squares are the fixed and the moving scan in turn.',
      mode === 'edges' && key('#00e6ff', 'edges of the fixed scan, on the moving scan'),
      mode === 'lattice' && 'Where each point of the fixed scan goes, beyond the linear map.',
      mode === 'jacobian' && [scale('volume in the moving scan, beyond the linear map: ×½', '×2'),
                              layers.jacobian.values.includes(1) && key('#0f0', 'folded')],
      mode === 'error' && scale('expected error: 0', `${scene.mostErrorMm} mm`),
      mode === 'confidence' && scale('share of the votes: 0', '1'),
      showsContours && layers.fixedLabel && key('#fff', 'fixed labels'),
      showsContours && layers.beforeLabel &&
          key(`linear-gradient(90deg, ${LABEL_COLOURS.slice(0, 3)})`, 'moving labels'),
      showsLandmarks && scene.fixedPoints &&
          [key('#3fe0ff', 'fixed landmarks', 'dot'), key('#ffb000', 'moving landmarks', 'dot')],
    ].flat().filter(Boolean);
  }

  draw() {
    const {scene, state} = this;
    for (const view of this.views) {
      const {size, corner} = this.placing(view);
      paint(view.canvas, scene, view, state, (u, v) => [corner[0] + u * size[0], corner[1] + v * size[1]]);
      const count = view.layers.fixed.counts[view.axes[2]];
      view.caption.textContent = [
        scene.hasSides && view.name,
        scene.scrolls && `${voxelAt(state.place[view.axes[2]], count) + 1}/${count}`,
      ].filter(Boolean).join(' ');
    }
    for (const update of this.controls) update();
    for (const row of byId('details').querySelectorAll('[data-label]')) {
      row.classList.toggle('chosen', row.dataset.label === state.label);
    }
    byId('legend').replaceChildren(...this.legend());
  }
}

const viewer = new Viewer();
if (byId('viewer')) {
  addEventListener('keydown', event => viewer.onKey(event));
  addEventListener('resize', () => viewer.change({}));
  const chooseStructure = event => {
    const row = event.target.closest('[data-label]');
    if (row && (event.key ?? 'Enter') === 'Enter') viewer.chooseStructure(row.dataset.label);
  };
  for (const type of ['click', 'keydown']) byId('details').addEventListener(type, chooseStructure);
  if (!byId('pairs')) viewer.show(0);
}

