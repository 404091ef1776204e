// Hooks a test runner when it is loaded. Every Node that a watched command starts runs this.
'use strict';
const Module = require('module');

// A module of a runner, and the file here whose `hook` is given its exports.
const HOOKS = [
  [/\/jest-config\/build\/index\.js$/, './jest.cjs'],
  [/\/mocha\/lib\/mocha\.c?js$/, './mocha.cjs'],
];

if (require('worker_threads').isMainThread && !process.env.NODE_TEST_CONTEXT) {
  const { load } = Module.prototype;
  Module.prototype.load = function (file) {
    const loaded = load.apply(this, arguments);
    for (const [pattern, hooks] of HOOKS) if (pattern.test(file)) require(hooks).hook(this.exports);
    return loaded;
  };

  const main = process.argv[1] || '';
  if (/\/(\.bin\/vitest|vitest\/vitest\.mjs)$/.test(main)) require('./vitest.cjs').hook(main);
  else if (process.execArgv.includes('--test') || !/\/(node_modules|bin)\//.test(main)) require('./node_test.cjs').hook();
}
