// Reads a scene, which scene.cpp writes as JSON. Its frame has three axes, to the patient's left,
// back and feet, and a place is a share from 0 to 1 along each.
//   mm, focus      the frame's size, and where the first slices cross
//   interest       the share of the frame that the labels take up
//   hasSides       whether the patient's sides are known
//   scrolls        true for one block with every slice, and false for one slice in each block
//   ...Points      the places of the fixed landmarks, and of the moving ones before and after
//   blocks         each has `layers`, and the `axes` of the frame that their sizes refer to
// A layer has `size`, `channels`, and either `deflated` numbers of so many `bytes`, or a `jpeg` with
// its slices in columns of `rows`. By its name, it is one of these:
//   fixed, before, after          a scan. `knots` pair values with stored levels.
//   ...Label                      0, or a position in `ids` from 1
//   jacobian, error, confidence   0 for nothing, 1 for a fold, and then so many `shades`
//   lattice                       the shift of each node, as 2000 * (shift + 10)
'use strict';

async function inflated(layer) {
  const bytes = Uint8Array.from(atob(layer.deflated), letter => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream('deflate'));
  const buffer = await new Response(stream).arrayBuffer();
  return layer.bytes === 2 ? new Uint16Array(buffer) : new Uint8Array(buffer);
}

async function unpackedJpeg({jpeg, size: [width, height, depth], channels, rows}) {
  const image = new Image();
  image.src = `data:image/jpeg;base64,${jpeg}`;
  await image.decode();
  const context = new OffscreenCanvas(image.width, image.height).getContext('2d');
  context.drawImage(image, 0, 0);
  const sheet = context.getImageData(0, 0, image.width, image.height).data;
  const values = new Uint8Array(width * height * depth * channels);
  for (let k = 0, to = 0; k < depth; ++k) {
    for (let j = 0; j < height; ++j) {
      let from = 4 * ((k % rows * height + j) * image.width + Math.floor(k / rows) * width);
      for (let i = 0; i < width; ++i, from += 4) {
        for (let c = 0; c < channels; ++c) values[to++] = sheet[from + c];
      }
    }
  }
  return values;
}

// Gives each layer its `values`, and its `counts` and `strides` along the frame's axes.
async function loadScene(json) {
  const scene = JSON.parse(json);
  await Promise.all(scene.blocks.flatMap(({axes, layers}) => Object.values(layers).map(async layer => {
    layer.values = await (layer.jpeg ? unpackedJpeg(layer) : inflated(layer));
    const [width, height] = layer.size;
    const inFrame = own => [0, 1, 2].map(axis => own[axes.indexOf(axis)]);
    layer.counts = inFrame(layer.size);
    layer.strides = inFrame([1, width, width * height]).map(stride => stride * layer.channels);
  })));
  return scene;
}

function voxelAt(share, count) {
  return Math.max(0, Math.min(count - 1, Math.floor(share * count)));
}

// One channel of the slice through `place`, row by row. `axes` run across it, down it and through.
function sliceOf(layer, axes, place, [width, height], {channel = 0, smooth = false} = {}) {
  const taps = (axis, pixels) => Array.from({length: pixels}, (_, pixel) => {
    const count = layer.counts[axis];
    const share = (pixel + 0.5) / pixels;
    const at = smooth ? Math.max(0, Math.min(count - 1, share * count - 0.5)) : voxelAt(share, count);
    const first = Math.floor(at);
    return [first * layer.strides[axis], Math.ceil(at) * layer.strides[axis], at - first];
  });
  const start = voxelAt(place[axes[2]], layer.counts[axes[2]]) * layer.strides[axes[2]] + channel;
  const columns = taps(axes[0], width);
  const {values} = layer;
  const plane = new Float32Array(width * height);
  let to = 0;
  for (const [above, below, down] of taps(axes[1], height)) {
    for (let x = 0; x < width; ++x) {
      const tap = columns[x];
      const left = start + tap[0], right = start + tap[1], across = tap[2];
      const upper = values[left + above] + across * (values[right + above] - values[left + above]);
      const lower = values[left + below] + across * (values[right + below] - values[left + below]);
      plane[to++] = upper + down * (lower - upper);
    }
  }
  return plane;
}

// The value that each stored level of a scan stands for.
function valuesOfLevels({knots}) {
  return Array.from({length: 256}, (_, level) => {
    const n = Math.max(1, knots.findIndex(knot => knot[1] >= level));
    const [[low, first], [high, last]] = [knots[n - 1], knots[n]];
    return low + (high - low) * (level - first) / (last - first);
  });
}

