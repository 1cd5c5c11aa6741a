// Each folder of src may import only from itself and the folders before it, and log from nothing that does I/O.
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative, sep } from "node:path";

const LAYERS = [
  ...["log", "store", "kernel", "tools", "workflow", "agent", "graph", "flow", "providers"],
  ...["engine", "server", "testing", "cli"],
];
const IMPORT = /\b(?:from|import)\s*\(?\s*"([^"]+)"/g;

const layerOf = (file) => (file.includes(sep) ? LAYERS.indexOf(file.split(sep)[0]) : LAYERS.length);
const faults = [];
let imports = 0;
for (const file of readdirSync("src", { recursive: true }).filter((name) => name.endsWith(".ts"))) {
  if (layerOf(file) < 0) faults.push(`src/${file} is in a folder that has no place in the order`);
  for (const [, target] of readFileSync(join("src", file), "utf8").matchAll(IMPORT)) {
    const isOurs = target.startsWith(".") && target.endsWith(".ts");
    if (isOurs) imports++;
    const isDownward = isOurs && layerOf(relative(".", join(dirname(file), target))) > layerOf(file);
    if (isDownward || (layerOf(file) === 0 && target.startsWith("node:"))) faults.push(`src/${file} imports ${target}`);
  }
}
if (imports === 0) faults.push("no import was found, so nothing was checked");
console.log(faults.length > 0 ? faults.join("\n") : `${imports} imports point the right way`);
process.exitCode = faults.length > 0 ? 1 : 0;
