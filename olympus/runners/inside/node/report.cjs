// What the hooks for Node's runners share: the report, the selection, and leaving nested runners alone.
'use strict';
const { existsSync, openSync, readFileSync, realpathSync, writeSync } = require('fs');
const path = require('path');

const own = path.dirname(__dirname);
const root = readFileSync(path.join(own, 'root'), 'utf8').slice(0, -1);
const selection = path.join(own, 'only.json');
const { stringify } = JSON;

/** For each wanted file, the names that are wanted of it, or null for all. Undefined where everything is. */
const only = existsSync(selection)
  ? new Map(Object.entries(JSON.parse(readFileSync(selection, 'utf8'))).map(([at, names]) => [at, names && new Set(names)]))
  : undefined;

const places = new Map();

/** Returns a file's path from the project's root. */
function placeOf(file) {
  if (!places.has(file)) {
    const named = String(file).startsWith('file:') ? require('url').fileURLToPath(file) : path.resolve(file || '.');
    places.set(file, path.relative(root, existsSync(named) ? realpathSync(named) : named) || '.');
  }
  return places.get(file);
}

function hideHooks() {
  const { env } = process;
  const unique = path.basename(own);
  env.NODE_OPTIONS = (env.NODE_OPTIONS || '').replace(new RegExp(` ?--require "[^"]*${unique}[^"]*"`), '');
  for (const name of ['PATH', 'PYTHONPATH']) {
    env[name] = (env[name] || '').split(':').filter((each) => !each.includes(unique)).join(':');
  }
  env.OLYMPUS_SHIMS = '';
  for (const name of ['NODE_OPTIONS', 'PYTHONPATH', 'OLYMPUS_SHIMS']) if (!env[name]) delete env[name];
}

/** One run of a runner. A runner that one of its tests starts is neither hooked nor reported. */
class Report {
  constructor() {
    Report.current = this;
    this.file = openSync(path.join(own, 'reports', `events.${process.pid}.${Math.random()}`), 'a');
    this.counts = new Map();
    hideHooks();
  }

  write(...words) {
    writeSync(this.file, `${stringify(words)}\n`);
  }

  /** Returns the parts of a test's id. These runners let tests share a name, so later ones are numbered. */
  identify(file, titles) {
    const parts = [placeOf(file), ...titles.map(String)];
    const key = stringify(parts);
    const count = (this.counts.get(key) || 0) + 1;
    this.counts.set(key, count);
    if (count > 1) parts.splice(-1, 0, `\u2026${count}`);
    return parts;
  }

  add(status, file, titles) {
    this.write(status, ...this.identify(file, titles));
  }

  end(complete) {
    Report.current = undefined;
    if (complete) this.write('complete');
  }
}

module.exports = { Report, only, placeOf, root };
