// Adds a reporter to those that jest is configured with, and keeps to the selected files.
'use strict';
const path = require('path');
const { Report, only, placeOf, root } = require('./report.cjs');

class Reporter {
  constructor() {
    this.report = new Report();
  }

  onTestResult(test, { testFilePath: file, testResults, testExecError, displayName }) {
    const project = displayName ? [displayName.name || displayName] : [];
    // An error outside any test, as in `afterAll`, fails the file whose tests ran.
    const blamed = testExecError && !testResults.some(({ status }) => status === 'failed');
    if (testExecError && !testResults.length) this.report.write('unloaded', placeOf(file));
    this.report.counts.clear();
    for (const { status, ancestorTitles, title } of testResults) {
      const word = status === 'failed' || (status === 'passed' && blamed) ? 'failed' : status === 'passed' ? status : 'skipped';
      this.report.add(word, file, [...project, ...ancestorTitles, title]);
    }
  }

  onRunComplete(contexts, results) {
    this.report.end(!results.wasInterrupted && results.testResults.length >= results.numTotalTestSuites);
  }

  onRunStart() {}

  onTestStart() {}

  getLastError() {}
}

function withReporter(read) {
  const { globalConfig, configs } = read;
  if (globalConfig.listTests) return read;
  const reporters = [...(globalConfig.reporters || [['default', {}]]), [__filename, {}]];
  if (!only) return { ...read, globalConfig: Object.freeze({ ...globalConfig, reporters }) };
  const wanted = [...only.keys()].map((place) => path.join(root, place).replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'));
  const others = `^(?!(?:${wanted.join('|')})$)`;
  // That few tests ran, or none, must not keep the command from its next runner.
  return {
    ...read,
    globalConfig: Object.freeze({ ...globalConfig, reporters, bail: 0, passWithNoTests: true, coverageThreshold: undefined }),
    configs: configs.map((each) => Object.freeze({ ...each, testPathIgnorePatterns: [...each.testPathIgnorePatterns, others] })),
  };
}

Reporter.hook = (exports) => {
  const { readConfigs } = exports;
  exports.readConfigs = (...args) => {
    const read = readConfigs(...args);
    if (Report.current || args[0].showConfig) return read;
    return read.then ? read.then(withReporter) : withReporter(read);
  };
};

module.exports = Reporter;
