// Text from a file or a model only ever becomes a text node.
const $ = id => document.getElementById(id);
const number = (value, digits = 0) =>
  Number(value).toLocaleString('en', { minimumFractionDigits: digits, maximumFractionDigits: digits });

const STAGES = {
  queue: 'Queue', decode: 'Decode', preprocess: 'Preprocess', inference: 'Inference', postprocess: 'Postprocess',
  draw: 'Draw', total: 'Total',
};

let latest = new AbortController();

function element(tag, ...content) {
  const made = document.createElement(tag);
  made.append(...content);
  return made;
}

function row(heading, ...cells) {
  const head = Object.assign(element('th', heading), { scope: 'row' });
  return element('tr', head, ...cells.map(cell => element('td', cell)));
}

function bar(fraction) {
  const filled = element('div');
  filled.style.width = `${100 * fraction}%`;
  return Object.assign(element('div', filled), { className: 'bar' });
}

function timingRow([stage, title], times) {
  return row(title, stage === 'total' ? '' : bar(times[stage] / times.total), `${number(times[stage], 2)} ms`);
}

function findingRow({ label, box, score, area }) {
  const place = box ? `at ${Math.round(box[0])}, ${Math.round(box[1])}` : '';
  return row(label, place, score === undefined ? `${number(area)} px` : `${number(100 * score, 1)}%`);
}

function show(answer) {
  const jpeg = Uint8Array.from(atob(answer.overlay), letter => letter.charCodeAt(0));
  URL.revokeObjectURL($('overlay').src);
  $('overlay').src = $('save').href = URL.createObjectURL(new Blob([jpeg], { type: 'image/jpeg' }));
  $('overlay').alt = `${answer.image}, with the findings drawn on it`;
  $('save').download = `${answer.image.replace(/\.[^.]*$/, '')}.overlay.jpg`;
  $('name').textContent = answer.image;
  $('batch').textContent = answer.batch === 1 ? 'ran alone' : `in a run of ${answer.batch} pictures`;
  $('timings').replaceChildren(...Object.entries(STAGES).map(stage => timingRow(stage, answer.timing_ms)));
  const count = answer.findings.length;
  $('count').textContent = count || 'none';
  $('findings').replaceChildren(...answer.findings.map(findingRow));
  $('status').textContent =
    `${count} ${count === 1 ? 'finding' : 'findings'} in ${answer.width} × ${answer.height} pixels.`;
  $('result').hidden = false;
}

async function request(address, options) {
  const response = await fetch(address, options).catch(() => {
    throw new Error('It could not be sent. Is the server running?');
  });
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({ error: `The server answered ${response.status}.` }));
  throw new Error(refusal.error);
}

// `file` may be a promise. A newer picture takes the place of one that is still on its way.
async function predict(name, file) {
  latest.abort();
  const { signal } = latest = new AbortController();
  $('error').textContent = '';
  $('status').textContent = `Working on ${name}…`;
  $('result').ariaBusy = 'true';
  try {
    const response = await request(`predict?${new URLSearchParams({ name })}`, {
      method: 'POST', body: await file, signal,
    });
    show(await response.json());
  } catch (error) {
    if (signal.aborted) return;
    $('result').hidden = true;
    $('status').textContent = '';
    $('error').textContent = `${name}: ${error.message}`;
  }
  $('result').ariaBusy = 'false';
}

function predictFirst([file]) {
  if (file) predict(file.name, file);
}

$('choose').addEventListener('click', () => $('file').click());
$('file').addEventListener('change', ({ target }) => {
  predictFirst(target.files);
  target.value = ''; // Or choosing the same file again would be no change.
});
$('sample').addEventListener('click', () => predict('sample.png', request('sample.png').then(file => file.blob())));
addEventListener('paste', event => predictFirst(event.clipboardData.files));
addEventListener('dragover', event => {
  event.preventDefault();
  document.body.classList.add('dragging');
});
addEventListener('dragleave', () => document.body.classList.remove('dragging'));
addEventListener('drop', event => {
  event.preventDefault();
  document.body.classList.remove('dragging');
  predictFirst(event.dataTransfer.files);
});

const info = await (await request('info')).json();
const rough = value => value.toLocaleString('en', { maximumSignificantDigits: 3, roundingMode: 'floor' });
$('model').textContent = `${info.model} · ${info.task} · ${info.device_name} · ${info.precision.toUpperCase()}`;
$('limits').textContent = `, up to ${rough(info.max_bytes / 1e6)} MB and ${rough(info.max_pixels / 1e6)} megapixels`;
