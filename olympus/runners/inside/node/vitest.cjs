// Reads vitest's own state as it exits, and keeps to the selected files.
'use strict';
const { realpathSync } = require('fs');
const Module = require('module');
const path = require('path');
const { pathToFileURL } = require('url');
const { Report, only, placeOf } = require('./report.cjs');

function write(vitest, report) {
  const files = vitest.state.getFiles();
  const stopped = Boolean(vitest.config.bail) && files.some((file) => file.result && file.result.state === 'fail');
  let complete = !stopped;
  function visit(task, file, titles, hookFailed) {
    const { state, errors = [] } = task.result || {};
    if (task.tasks) {
      // A failure in `beforeAll` leaves the tests marked as skipped.
      for (const each of task.tasks) visit(each, file, [...titles, each.name], hookFailed || errors.length > 0);
    } else if (state === 'fail' || (hookFailed && (state || task.mode === 'run'))) {
      report.add('failed', file, titles);
    } else if (state === 'pass') {
      report.add(task.fails ? 'skipped' : 'passed', file, titles);
    } else if (![state, task.mode].some((word) => word === 'skip' || word === 'todo')) {
      complete = false;
    } else if (!stopped) {
      report.add('skipped', file, titles);
    }
  }
  for (const file of files) {
    const { state } = file.result || {};
    if (state === 'fail' && !file.tasks.length) report.write('unloaded', placeOf(file.filepath));
    if (!['pass', 'fail', 'skip', 'todo'].includes(state || file.mode)) complete = false;
    visit(file, file.filepath, file.projectName ? [file.projectName] : [], false);
  }
  report.end(complete && (files.length > 0 || Boolean(only)));
}

function attach(vitest) {
  if (Report.current) return;
  const report = new Report();
  if (only) Object.assign(vitest.config, { bail: 0, passWithNoTests: true });
  process.on('exit', () => write(vitest, report));
}

function patch({ BaseSequencer, ...exported }, reporters) {
  // Reporters and the sequencer are given the instance. A project would have to replace both to go unseen.
  for (const { prototype } of Object.values({ ...exported, ...reporters }).filter((each) => each && each.prototype)) {
    const { onInit } = prototype;
    if (!onInit) continue;
    prototype.onInit = function (vitest) {
      if (vitest && vitest.state) attach(vitest);
      return onInit.apply(this, arguments);
    };
  }
  const { sort } = BaseSequencer.prototype;
  BaseSequencer.prototype.sort = function (files) {
    attach(this.ctx);
    return sort.call(this, files.filter((file) => !only || only.has(placeOf(file.moduleId || file[1]))));
  };
}

exports.hook = (main) => {
  const { runMain } = Module;
  const folder = path.dirname(realpathSync(main));
  const load = (name) => import(pathToFileURL(path.join(folder, 'dist', name)).href);
  Module.runMain = function (...args) {
    load('node.js')
      .then(async (node) => patch(node, node.DefaultReporter ? {} : await load('reporters.js')))
      .catch(() => {}) // A vitest that is laid out otherwise runs unread.
      .then(() => runMain.apply(this, args));
  };
};
