// Listens to the events that node:test sends to its reporters.
'use strict';
const path = require('path');
const { Readable } = require('stream');

let stream, report, hooks;
const titles = [];
let lastEnded = -1;
let failedToLoad = false;

function end(passed, { name, nesting, file, skip, todo, details = {} }) {
  const own = [...titles.slice(0, nesting), name];
  const hadTests = lastEnded > nesting;
  lastEnded = nesting;
  // The file itself is reported where it has no tests, or its process failed.
  const isFile = nesting === 0 && path.resolve(name) === file;
  if (!isFile && details.type !== 'suite') {
    report.add(skip !== undefined || todo !== undefined ? 'skipped' : passed ? 'passed' : 'failed', file, own);
  } else if (!passed && (isFile || !hadTests)) {
    report.write('unloaded', hooks.placeOf(file));
    failedToLoad = true;
  }
}

function hear(from, type, event) {
  if (!stream) {
    stream = from;
    hooks = require('./report.cjs');
    report = report || (hooks.Report.current ? undefined : new hooks.Report());
  }
  if (from !== stream || !report) return;
  if (type === 'test:start') titles[event.nesting] = event.name;
  else if (type === 'test:pass' || type === 'test:fail') end(type === 'test:pass', event);
  else if (type === 'test:diagnostic' && /^duration_ms [\d.]+$/.test(event.message)) {
    // A file that exits as it loads is reported as passed, like one that has no tests.
    report.end(report.counts.size > 0 || failedToLoad || Boolean(hooks.only));
  }
}

/** Each file gets a process of its own. That of a file which is not selected is given nothing to do. */
function select({ only, placeOf }) {
  // A test is named after the file that defines it. If that is a helper, any file may be the one that runs it.
  if ([...only.keys()].some((place) => /(?<![._-](test|spec))\.[cm]?[jt]sx?$/.test(place))) return;
  const { prototype } = require('child_process').ChildProcess;
  const { spawn } = prototype;
  prototype.spawn = function (options) {
    const isTestFile = options.envPairs.includes('NODE_TEST_CONTEXT=child-v8') && require('fs').existsSync(options.args.at(-1));
    if (isTestFile && !only.has(placeOf(options.args.at(-1)))) Object.assign(options, { file: 'true', args: ['true'] });
    return spawn.call(this, options);
  };
}

exports.hook = () => {
  if (process.execArgv.includes('--test')) {
    hooks = require('./report.cjs');
    report = new hooks.Report();
    if (hooks.only) select(hooks);
  }
  // Adding a reporter by an option would displace the default one, or clash with the project's own.
  Object.defineProperty(Readable.prototype, 'emit', {
    configurable: true,
    writable: true,
    value(type, event) {
      if (typeof type === 'string' && type.startsWith('test:') && this.constructor.name === 'TestsStream') hear(this, type, event);
      return Object.getPrototypeOf(Readable.prototype).emit.apply(this, arguments);
    },
  });
};
