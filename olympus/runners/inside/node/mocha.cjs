// Listens to mocha's runner beside its reporter, and keeps to the selection.
'use strict';
const { Report, only, placeOf, root } = require('./report.cjs');

const reports = new WeakMap();

/** Opens a report before the test files are loaded. Returns nothing for a mocha that a test started. */
function begin(mocha) {
  if (!reports.has(mocha)) reports.set(mocha, Report.current ? undefined : new Report());
  return reports.get(mocha);
}

function testsOf(suite) {
  return [...(suite.tests || []), ...(suite.suites || []).flatMap(testsOf)];
}

function select(suite) {
  suite.bail(false);
  suite.tests = suite.tests.filter((test) => {
    const names = only.get(placeOf(test.file));
    const name = test.titlePath().filter(Boolean).join('::');
    return names === null || (names && (names.has(name) || name.includes(root)));
  });
  suite.suites.forEach(select);
}

function listen(runner, report, bails) {
  const ids = new Map();
  let complete = true;
  function add(status, test) {
    if (!ids.has(test)) ids.set(test, report.identify(test.file, test.titlePath()));
    report.write(status, ...ids.get(test));
  }
  runner.on('pass', (test) => add('passed', test));
  runner.on('pending', (test) => add('skipped', test));
  runner.on('fail', (failed) => {
    if (bails) complete = false;
    if (failed.type === 'test') return add('failed', failed);
    // A hook failed, which fails the test that it was for and those that now cannot run.
    const tests = failed.type === 'hook' && failed.parent ? testsOf(failed.parent).filter((test) => !test.pending) : [];
    const current = failed.ctx && failed.ctx.currentTest;
    const lost = tests.filter((test) => test === current || !ids.has(test));
    for (const test of lost) add('failed', test);
    if (!lost.length) complete = false;
  });
  runner.on('end', () => report.end(complete && !runner._abort));
}

exports.hook = ({ prototype }) => {
  const { loadFilesAsync, run } = prototype;
  if (loadFilesAsync) {
    prototype.loadFilesAsync = function () {
      const report = begin(this);
      let loading;
      this.suite.on('pre-require', (context, file) => (loading = file));
      return loadFilesAsync.apply(this, arguments).catch((error) => {
        if (report) report.write('unloaded', placeOf(loading));
        throw error;
      });
    };
  }
  prototype.run = function () {
    const report = begin(this);
    reports.delete(this);
    // Under `.only`, taking tests away could let others run.
    if (report && only && !(this.suite.hasOnly && this.suite.hasOnly())) select(this.suite);
    const runner = run.apply(this, arguments);
    if (report) listen(runner, report, this.suite.bail());
    return runner;
  };
};
