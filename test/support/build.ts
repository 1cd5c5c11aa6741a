import { execSync } from "node:child_process";

/** Tests that start a real process run the built package. */
export function setup() {
  if (!process.env.KEELSON_NO_BUILD) execSync("npm run --silent build:lib", { stdio: "inherit" });
}
