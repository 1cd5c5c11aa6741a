const [name, dir] = process.argv.slice(2);
const { default: measure } = await import(`./cases/${name}.js`);
for (const { name, value, unit, target, met } of await measure({ dir })) {
  const shown = value.toLocaleString("en", { maximumSignificantDigits: value >= 1000 ? 4 : 3 });
  const verdict = target === undefined ? "" : ` (target ${target}: ${met ? "met" : "MISSED"})`;
  console.log(`  ${name}: ${shown} ${unit}${verdict}`);
}
process.exit(0);
