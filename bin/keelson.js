#!/usr/bin/env node
import { main } from "../dist/cli/main.js";

// A loaded module may hold sockets or timers of its own, which must not keep a finished command alive.
process.exit(await main(process.argv.slice(2)));
