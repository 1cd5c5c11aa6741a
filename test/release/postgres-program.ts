import { realpathSync } from "node:fs";
import { join } from "node:path";
import { findPostgres } from "../support/postgres-server.js";

/** A program from the same installation as the test server. */
export const postgresProgram = (name) => join(realpathSync(join(findPostgres(), "initdb")), "..", name);
