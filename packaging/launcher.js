#!/usr/bin/env node
// Starts this platform's binary. `assize install` gives the hooks that binary's own path, so this
// runs only for what a person types.

const { spawnSync } = require("node:child_process");

const name = `assize-${process.platform}-${process.arch}`;
let binary;
try {
  binary = require.resolve(`${name}/bin/assize`);
} catch {
  console.error(`assize: the package ${name} is missing. Assize runs on Linux and macOS, and`);
  console.error("needs its optional dependencies: install it again without --omit=optional.");
  process.exit(1);
}

const words = process.argv.slice(2);
// Where Node.js can, the binary takes its place, and so gets its signals.
process.execve?.(binary, [binary, ...words], process.env);
const { error, signal, status } = spawnSync(binary, words, { stdio: "inherit" });
if (error) console.error(`assize: ${error.message}`);
if (signal) process.kill(process.pid, signal);
process.exit(status ?? 1);
