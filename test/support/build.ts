import { execSync } from "node:child_process";

/** Tests that start a real process run the built package. */
export function setup() {
  execSync("npm run --silent build:lib", { stdio: "inherit" });
}
